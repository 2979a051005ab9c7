-- | Given a terminal, reads from it once and prints the result. Otherwise it starts many OS threads, and the
-- last becomes @cat@ as soon as the first is traced.
module Main (main) where

import Control.Concurrent
import Control.Monad
import Foreign.C
import Support
import System.Environment (getArgs)

foreign import ccall safe "read_record" readRecord :: CString -> IO Int

foreign import ccall safe "start_crowd" startCrowd :: IO ()

main :: IO ()
main = do
  arguments <- getArgs
  case arguments of
    [terminal] -> withCString terminal readRecord >>= say . show
    _ -> startCrowd >> say "ready" >> forever (threadDelay 1000000)
