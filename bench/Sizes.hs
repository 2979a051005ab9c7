{-# LANGUAGE BangPatterns #-}

-- | Prints the bytes that sizeOf and a walk with ghc-heap find in a list of numbers, each with its seconds.
module Main (main) where

import Control.Exception (evaluate)
import Control.Monad (foldM, replicateM_, (<$!>))
import GHC.Clock (getMonotonicTime)
import GHC.Exts.Heap (Box, allClosures, asBox, getBoxedClosureData)
import GHC.Exts.Heap.Closures (closureSize)
import System.Environment (getArgs)
import System.Mem (performGC)

import Heapwright (sizeOf)

-- | The quickest that it can be: it keeps no set of what it has seen, and so would count sharing twice.
walk :: Int -> [Box] -> IO Int
walk !total [] = pure total
walk !total (next : !rest) = do
  found <- getBoxedClosureData next
  walk (total + 8 * closureSize next) (allClosures found ++ rest)

timed :: IO Int -> IO ()
timed measure = do
  start <- getMonotonicTime
  bytes <- measure
  end <- getMonotonicTime
  putStrLn (show bytes ++ " " ++ show (end - start))

main :: IO ()
main = do
  [objects] <- map read <$> getArgs
  items <- foldM (\rest n -> (: rest) <$!> evaluate (n + 1000)) [] [1 .. objects `div` 2 :: Int]
  performGC
  replicateM_ 3 (timed (sizeOf items))
  timed (walk 0 [asBox items])
