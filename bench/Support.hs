-- | What the benchmark's targets share: timing the collector on the heap as it stands.
module Support (reportAndWait) where

import Control.Exception (evaluate)
import Control.Monad (replicateM, void)
import Data.List (sort)
import GHC.Clock (getMonotonicTime)
import GHC.RTS.Flags (DoHeapProfile (..), doHeapProfile, getProfFlags)
import System.IO (hFlush, stdout)
import System.Mem (performMajorGC)
import Text.Printf (printf)

-- | Slow collections vary little, and are timed once.
medianSeconds :: IO () -> IO Double
medianSeconds action = do
  first <- once
  if first > 2 then pure first else (!! 1) . sort . (first :) <$> replicateM 2 once
  where
    once = do
      start <- getMonotonicTime
      action
      subtract start <$> getMonotonicTime

-- | Prints the time of a major collection, alone and with a census, and waits for the end of stdin.
-- It takes a way to add a census, which needs @+RTS -hT -i1000000@, and what to do before waiting.
reportAndWait :: (IO () -> IO ()) -> IO () -> IO ()
reportAndWait withCensus settle = do
  performMajorGC
  alone <- medianSeconds performMajorGC
  profile <- doHeapProfile <$> getProfFlags
  counted <- case profile of
    NoHeapProfiling -> pure 0
    _ -> medianSeconds (withCensus performMajorGC)
  settle
  printf "gc=%.6f census_gc=%.6f\n" alone counted
  hFlush stdout
  getContents >>= void . evaluate . length
