{-# LANGUAGE BangPatterns #-}
{-# OPTIONS_GHC -fno-cse -fno-full-laziness #-}

-- | @Busy MODE [MEGABYTES]@ works without end in two threads, beside that much ballast. Each thread
-- alone holds a marker, and checks its own results. A line on stdin is answered with @ok@ once both
-- have finished another round.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate, finally)
import Control.Monad
import qualified Data.Map.Strict as Map
import Support
import System.Environment (getArgs)
import System.Exit (ExitCode (..))
import System.Mem (performMajorGC)
import System.Posix.Process (exitImmediately)

foreign import ccall unsafe "crunch" crunch :: Int -> IO Int

data Marker = End | Shared !Marker | Ballast !Marker | Running !Marker | Moving !Marker | Entry !Marker

size :: Marker -> Int
size = go 0
  where
    go !n End = n
    go n (Shared rest) = go (n + 1) rest
    go n (Ballast rest) = go (n + 1) rest
    go n (Running rest) = go (n + 1) rest
    go n (Moving rest) = go (n + 1) rest
    go n (Entry rest) = go (n + 1) rest
{-# NOINLINE size #-}

verify :: Bool -> IO ()
verify right = unless right (say "wrong result" >> exitImmediately (ExitFailure 1))

-- | Rebuilds a chain cell by cell, so that both of its parts are held by registers only.
move :: Marker -> Marker -> Marker
move !new (Moving rest) = move (Moving new) rest
move new _ = new

-- | Each takes what to do after a round, and the thread's own marker.
type Worker = IO () -> Marker -> IO ()

allocating :: Worker
allocating finishRound own = do
  moving <- chain markerLength End Moving
  entries <- replicateM markerLength (chain 1 End Entry)
  loop (0 :: Int) moving (Map.fromList (zip [0 ..] entries))
  where
    loop !turn !moving !table = do
      when (turn `mod` 256 == 0) $ do
        verify (size own == markerLength && size moving == markerLength)
        verify (sum (Map.map size table) == markerLength)
        finishRound
      let renew key = Map.adjust id (key `mod` markerLength)
      loop (turn + 1) (move End moving) (foldr renew table [turn * 20 .. turn * 20 + 19])

-- | Never allocates, so it never returns to the scheduler and its saved stack pointer stays stale.
spin :: Int -> Marker -> Marker -> Int
spin !steps _ _ | steps < 0 = steps
spin steps own (Running rest) = spin (steps + 1) own rest
spin steps own _ = spin (steps + 1) own own
{-# NOINLINE spin #-}

repeating :: IO a -> Worker
repeating action finishRound own = forever (action >> verify (size own == markerLength) >> finishRound)

-- | A bound thread is an OS thread that ends with it.
shortLivedThread :: IO ()
shortLivedThread = newEmptyMVar >>= \done -> forkOS (putMVar done ()) >> takeMVar done

workers :: [(String, Worker)]
workers =
  [ ("allocating", allocating),
    ("spinning", \finishRound own -> finishRound >> void (evaluate (spin 0 own own))),
    ("foreign", repeating (crunch 1)),
    ("collecting", repeating (performMajorGC >> threadDelay 100)),
    ("churning", repeating shortLivedThread)
  ]

main :: IO ()
main = do
  mode : megabytes <- getArgs
  Just worker <- pure (lookup mode workers)
  shared <- chain markerLength End Shared
  chain (sum (map read megabytes) * 1000000 `div` 16) End Ballast >>= hold
  performMajorGC
  -- The main thread may be on any capability, and a spinning worker would starve it.
  failed <- newEmptyMVar
  _ <- forkOn 0 (supervise worker shared `finally` putMVar failed ())
  takeMVar failed

supervise :: Worker -> Marker -> IO ()
supervise worker shared = do
  rounds <- forM [1, 2] $ \capability -> do
    finished <- newEmptyMVar
    _ <- forkOn capability $ chain markerLength End Running >>= worker (void (tryPutMVar finished ()))
    pure finished
  mapM_ takeMVar rounds
  say "ready"
  forever $ do
    _ <- getLine
    replicateM_ 2 (mapM_ takeMVar rounds)
    verify (size shared == markerLength)
    say "ok"
