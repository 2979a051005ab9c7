-- | Leaves the runtime's structures away from where they start out.
module Main (main) where

import Control.Concurrent (setNumCapabilities)
import Control.Exception (evaluate)
import Control.Monad (forM_, replicateM, replicateM_, void, when)
import Foreign (ForeignPtr, mallocForeignPtrBytes, touchForeignPtr)
import Support
import System.Environment (getArgs)
import System.Mem (performMajorGC)

data Marker = Marker {-# UNPACK #-} !Int {-# UNPACK #-} !Int

-- | Pinned allocation takes the first nursery's blocks, and freeing them gives the first megablock back.
churn :: IO ()
churn = replicateM_ 6 $ do
  buffers <- replicateM 30000 (mallocForeignPtrBytes 2000 :: IO (ForeignPtr ()))
  performMajorGC
  mapM_ touchForeignPtr buffers
  replicateM_ 30 performMajorGC

main :: IO ()
main = do
  [mode, count] <- getArgs
  if mode == "churn" then churn else performMajorGC
  when (mode == "resize") $ mapM_ setNumCapabilities [5, 3]
  forM_ [1 .. read count] $ \n -> evaluate (Marker n n) >>= hold
  say "ready"
  void getLine
