-- | Holds a marker. With @orphan@ its first OS thread ends while another goes on. With @exec@ it becomes
-- another program when it gets a line.
module Main (main) where

import Control.Concurrent
import Control.Monad
import Foreign.C
import Support
import System.Environment (getArgs)
import System.Posix.Process (executeFile)

foreign import ccall safe "syscall" syscall :: CLong -> CLong -> IO ()

data Marker = End | Held !Marker

main :: IO ()
main = do
  chain markerLength End Held >>= hold
  mode <- getArgs
  say "ready"
  if mode == ["orphan"]
    then forkOS (forever (getLine >>= say)) >> syscall exitThread 0
    else getLine >> executeFile "cat" True [] Nothing
  where
    exitThread = 60
