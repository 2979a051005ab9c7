-- | A small order service with two classic leaks. It serves some requests, then waits on stdin.
module Main (main) where

import Control.Concurrent (forkIO)
import Control.Concurrent.Chan (Chan, newChan, readChan, writeChan)
import Control.Concurrent.MVar (newEmptyMVar, putMVar, takeMVar)
import Control.Monad (forM_, forever)
import Data.IORef (IORef, modifyIORef, modifyIORef', newIORef, readIORef)
import qualified Data.Map.Strict as Map
import System.IO (hFlush, stdout)

data Order = Order {customer :: !String, cents :: !Int}

data Session = Session {token :: !Int, basket :: !Order}

data Shop = Shop {sessions :: IORef (Map.Map Int Session), revenue :: IORef Int}

serve :: Shop -> Session -> IO ()
serve shop session = do
  -- Leak 1: no session ever expires.
  modifyIORef' (sessions shop) (Map.insert (token session) session)
  -- Leak 2: the lazy modifyIORef piles up additions, and nothing asks for the sum.
  modifyIORef (revenue shop) (+ cents (basket session))

request :: Int -> Session
request n = length name `seq` Session n (Order name (n `mod` 5000))
  where
    name = "customer-" ++ show n

main :: IO ()
main = do
  shop <- Shop <$> newIORef Map.empty <*> newIORef 0
  requests <- newChan :: IO (Chan Session)
  served <- newEmptyMVar
  _ <- forkIO . forever $ readChan requests >>= serve shop >> putMVar served ()
  forM_ [1 .. 200000] $ \n -> writeChan requests (request n) >> takeMVar served
  putStrLn "ready" >> hFlush stdout
  getLine >>= writeChan requests . request . length
  takeMVar served
  readIORef (sessions shop) >>= mapM_ (putStrLn . customer . basket) . Map.lookup 1
  readIORef (revenue shop) >>= print
