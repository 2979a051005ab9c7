-- | Has something of each name that the manual's commands ask for. It waits for a line, unless it is given none.
module Main (main) where

import Control.Concurrent (newEmptyMVar, takeMVar, threadDelay)
import Control.Exception (evaluate)
import Control.Monad (forM, replicateM_, when)
import qualified Data.ByteString.Char8 as Bytes
import qualified Data.Map.Strict as Map
import Support
import System.IO (isEOF)
import System.Mem (performMajorGC)

data Order = Order Int Int

data Session = Session Int !Order

data Cache = Cache !(Map.Map Int Session) Int

data Config = Config !Bytes.ByteString Int

main :: IO ()
main = do
  count <- chain 2000 0 (+ 1)
  sessions <- forM [1 .. count] $ \n -> (,) n <$> evaluate (Session n (Order n (n * count)))
  evaluate (Cache (Map.fromList sessions) count) >>= hold
  evaluate (Config (Bytes.replicate (10 * count) 'x') count) >>= hold
  gate <- newEmptyMVar
  hold gate
  replicateM_ 20 (spawn (takeMVar gate >>= say >> say "through") >>= hold)
  performMajorGC
  say "ready"
  -- Long enough to be found by a heapwright that started it.
  isEOF >>= (`when` threadDelay 300000)
