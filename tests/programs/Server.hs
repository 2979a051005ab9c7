{-# OPTIONS_GHC -fno-cse -fno-full-laziness #-}

-- | A store on a loopback port, which it prints. The line @KEY N@ stores the numbers from 1 to N, and is
-- answered with the sum of those that the key had before.
--
-- It retries no call of its own, so it ends if @accept@ is interrupted.
module Main (main) where

import Control.Concurrent
import Control.Concurrent.STM
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.Map.Strict as Map
import Foreign.C
import Support
import System.IO
import System.Posix.IO (fdToHandle)
import System.Posix.Types (Fd (..))

foreign import ccall unsafe "listen_on_loopback" listenOnLoopback :: IO Fd

foreign import ccall unsafe "port_of" portOf :: Fd -> IO CInt

foreign import ccall safe "accept_one" acceptOne :: Fd -> IO Fd

data Marker = End | Held !Marker

serve :: TVar (Map.Map String [Integer]) -> Handle -> IO ()
serve store client = do
  finished <- hIsEOF client
  unless finished $ do
    [key, count] <- words <$> hGetLine client
    let numbers = [1 .. read count]
    _ <- evaluate (length numbers)
    before <- atomically (stateTVar store (\old -> (Map.lookup key old, Map.insert key numbers old)))
    hPrint client (maybe 0 sum before) >> hFlush client
    serve store client

main :: IO ()
main = do
  chain markerLength End Held >>= hold
  store <- newTVarIO Map.empty
  listener <- throwErrnoIfMinus1 "listen" listenOnLoopback
  portOf listener >>= say . show
  forever $ do
    client <- throwErrnoIfMinus1 "accept" (acceptOne listener) >>= fdToHandle
    forkFinally (serve store client) (const (hClose client))
