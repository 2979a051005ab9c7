{-# OPTIONS_GHC -fno-cse -fno-full-laziness #-}

-- | Structures whose owners and retained sizes are known, for @retained@ and @why@.
module Main (main) where

import Control.Concurrent (newEmptyMVar, takeMVar)
import Control.Exception (evaluate)
import Control.Monad (forM, replicateM, (>=>))
import qualified Data.Map.Strict as Map
import Support
import System.IO.Unsafe (unsafePerformIO)
import System.Mem (performMajorGC)

data Order = Order {-# UNPACK #-} !Int {-# UNPACK #-} !Int

newtype Key = Key Int deriving (Eq, Ord)

data Node
  = End
  | Shop !(Map.Map Key Order)
  | Queue !Node
  | Job !Node
  | Needle {-# UNPACK #-} !Int
  | Server !Node !Node !Node
  | Session !Node
  | Event !Node
  | LeftOwner !Node
  | RightOwner !Node
  | Common !Node
  | Detour !Node
  | Prize {-# UNPACK #-} !Int
  | Cached !Node
  | Secret String

cache :: Node
cache = unsafePerformIO (chain 30000 End Cached)
{-# NOINLINE cache #-}

-- | Gives a number that the compiler cannot know, so what is made of it lies in the heap.
unknown :: IO Int
unknown = chain 1 1000 (+ 1)

main :: IO ()
main = do
  base <- unknown
  orders <- forM [base .. base + 49999] $ \n -> evaluate (Order n n) >>= \order -> pure (Key n, order)
  evaluate (Shop (Map.fromList orders)) >>= hold

  gate <- newEmptyMVar
  hold gate
  _ <- spawn $ do
    queue <- chain 100000 (Needle base) Job >>= evaluate . Queue
    takeMVar gate >> use queue

  [a, b, c] <- replicateM 3 (chain 20000 End Event >>= evaluate . Session)
  evaluate (Server a b c) >>= hold

  common <- chain 40000 End Common
  mapM_ (chain 1 common >=> hold) [LeftOwner, RightOwner]

  prize <- evaluate (Prize base)
  mapM_ (\distance -> chain distance prize Detour >>= hold) [50, 3, 70]

  let password = "hunter" ++ show (base * 7919)
  _ <- evaluate (sum (map fromEnum password))
  evaluate (Secret password) >>= hold

  _ <- evaluate cache
  performMajorGC
  say "ready"
  _ <- getLine
  use cache
