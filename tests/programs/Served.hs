-- | Fills an MVar that a thread waits on, while a loop that never allocates keeps the news from that
-- thread's capability. Needs @+RTS -N2@, and a nursery that it does not fill.
module Main (main) where

import Control.Concurrent
import Control.Monad (forever, when)
import Data.IORef
import Foreign.C.Types (CInt (..), CUInt (..))
import GHC.Conc (ThreadStatus (..), threadStatus)
import Support

foreign import ccall safe "usleep" usleep :: CUInt -> IO CInt

-- | Odd numbers stay odd.
spin :: Int -> Int
spin 0 = 0
spin n = spin (n * 3)
{-# NOINLINE spin #-}

serve :: IO ()
serve = do
  let poll condition = await (usleep 1000 >> condition)
  gate <- newEmptyMVar
  served <- forkOn 1 (takeMVar gate)
  poll ((/= ThreadRunning) <$> threadStatus served)
  turns <- newIORef (0 :: Int)
  _ <- forkOn 1 (writeIORef turns 1 >> readIORef turns >>= \n -> when (spin n == 0) yield)
  poll ((/= 0) <$> readIORef turns)
  putMVar gate ()
  say "ready"

main :: IO ()
main = forkOn 0 serve >> forever (usleep 1000000000)
