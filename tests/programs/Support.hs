-- | Markers, and the few other things that every test program needs.
--
-- A marker is a chain of 'markerLength' cells of a constructor that is used for nothing else, so a
-- census shows whether all of it was found.
module Support (markerLength, chain, hold, use, say, await, spawn) where

import Control.Concurrent (ThreadId, forkIO, yield)
import Control.Exception (evaluate)
import Control.Monad (unless, void)
import Data.IORef (newIORef, readIORef)
import Foreign.StablePtr (newStablePtr)
import GHC.Conc (ThreadStatus (..), threadStatus)
import System.IO (hFlush, stdout)

markerLength :: Int
markerLength = 1000

-- | Applies a strict constructor so many times. Being opaque keeps the result from becoming a CAF.
chain :: Int -> a -> (a -> a) -> IO a
chain 0 end _ = pure end
chain n end cell = evaluate (cell end) >>= \longer -> chain (n - 1) longer cell
{-# NOINLINE chain #-}

-- | Keeps a value for good, by a stable pointer, and does not evaluate it.
hold :: a -> IO ()
hold = void . newStablePtr

-- | Keeps a value up to this point.
use :: a -> IO ()
use value = newIORef value >>= void . readIORef
{-# NOINLINE use #-}

say :: String -> IO ()
say line = putStrLn line >> hFlush stdout

await :: IO Bool -> IO ()
await condition = condition >>= \met -> unless met (yield >> await condition)

-- | Starts a thread, and returns when it has blocked or finished.
spawn :: IO () -> IO ThreadId
spawn action = do
  thread <- forkIO action
  await ((/= ThreadRunning) <$> threadStatus thread)
  pure thread
