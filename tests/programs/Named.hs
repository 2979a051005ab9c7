{-# LANGUAGE CPP #-}

-- | Closures that are told apart by their counts. With the argument "ask", the program first prints what
-- its own runtime says of where one of each comes from.
module Main (main, catalogue, priceOf, discounter, (<+>), firstOf, applied, call) where

import Control.Concurrent (MVar, newEmptyMVar, takeMVar)
import Control.Exception (SomeException, catch, evaluate, mask_, uninterruptibleMask_)
import Control.Monad (forM, forM_, when)
import Data.List (intercalate)
import GHC.Conc (atomically, catchSTM, orElse, retry, unsafeIOToSTM)
import GHC.Exts (lazy)
import System.Environment (getArgs)
import System.IO.Unsafe (unsafePerformIO)
import System.Mem (performMajorGC)
#if __GLASGOW_HASKELL__ >= 906
import GHC.InfoProv (InfoProv (..), ipLoc, whereFrom)
#elif __GLASGOW_HASKELL__ >= 902
import GHC.Stack.CCS (whereFrom)
#endif

import Support

{- HLINT ignore "Use newtype instead of data" -}

data Box a = Box a

data Item = Item !Int

data Shelf = Shelf {left :: [Box Integer], middle :: [Box (Int -> Int)], right :: [Box Double]}

priceOf :: Int -> Box Integer
priceOf n = Box (product [1 .. toInteger n]) -- the price
{-# NOINLINE priceOf #-}

discounter :: Int -> Box (Int -> Int)
discounter n = n `seq` Box (\price -> price - n * 3) -- the discount
{-# NOINLINE discounter #-}

(<+>) :: Int -> Int -> Box Double
a <+> b = Box (sqrt (fromIntegral (a * b))) -- the operator
{-# NOINLINE (<+>) #-}

firstOf :: (a, b) -> Box a
firstOf pair = Box (fst pair)
{-# NOINLINE firstOf #-}

applied :: (a -> b) -> a -> Box b
applied function argument = Box (function argument)
{-# NOINLINE applied #-}

call :: (Int -> a) -> a
call function = lazy function 1
{-# NOINLINE call #-}

-- | Blocks under one of each frame that the runtime has of its own.
underFrames :: MVar (Int -> IO ()) -> IO ()
underFrames never = mask_ (uninterruptibleMask_ (atomically transaction)) `catch` ignore
  where
    transaction = (unsafeIOToSTM waiting `catchSTM` (unsafeIOToSTM . ignore)) `orElse` retry
    waiting = evaluate (call (unsafePerformIO (takeMVar never))) >>= use
    ignore :: SomeException -> IO ()
    ignore = use
{-# NOINLINE underFrames #-}

catalogue :: [Item]
catalogue = {-# SCC "stock" #-} map Item [1001 .. 8000] -- the catalogue
{-# NOINLINE catalogue #-}

many :: Int -> (Int -> Box a) -> IO [Box a]
many count make = forM [1001 .. 1000 + count] (evaluate . make)
{-# NOINLINE many #-}

-- | The label, the type, the module and the span.
provenance :: a -> IO [String]
#if __GLASGOW_HASKELL__ >= 906
provenance = fmap (maybe [] (\p -> map ($ p) [ipLabel, ipTyDesc, ipMod, ipLoc])) . whereFrom
#elif __GLASGOW_HASKELL__ >= 902
provenance = fmap (\p -> map (p !!) [3, 2, 4, 5]) . whereFrom
#else
provenance _ = pure []
#endif

report :: [Box a] -> IO ()
report boxes = forM_ (take 1 boxes) $ \(Box value) ->
  provenance value >>= say . intercalate "\t" . (show (length boxes) :)

main :: IO ()
main = do
  shelf <- Shelf <$> many 3000 priceOf <*> many 4000 discounter <*> many 5000 (<+> 2)
  selected <- many 600 (\n -> firstOf (if product [1 .. n] > 0 then (n, 'a') else (-n, 'b')))
  hold =<< evaluate shelf
  hold selected
  hold =<< many 700 (applied negate)
  never <- newEmptyMVar
  hold never
  _ <- spawn (underFrames never)
  performMajorGC
  mapM_ evaluate catalogue
  asked <- elem "ask" <$> getArgs
  when asked $ report (left shelf) >> report (middle shelf) >> report (right shelf)
  performMajorGC
  say "ready"
  _ <- getLine
  mapM_ evaluate catalogue
