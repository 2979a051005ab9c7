-- | A module with no constructors, whose code therefore ends in nothing that bears its name.
module Main (main) where

import System.IO (hFlush, stdout)

squares :: Int -> [Integer]
squares count = [toInteger n ^ n | n <- [1001 .. 1000 + count]]
{-# NOINLINE squares #-}

main :: IO ()
main = do
  let held = squares 3000
  length held `seq` putStrLn "ready"
  hFlush stdout
  _ <- getLine
  print held
