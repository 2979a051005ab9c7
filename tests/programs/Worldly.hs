-- | Names from many scripts, and names that the tests overwrite with bytes that no compiler would accept.
module Main (main) where

import Control.Concurrent (newEmptyMVar, takeMVar)
import Control.Exception (evaluate)
import Control.Monad (void)
import GHC.Conc (labelThread)
import Support
import System.IO (isEOF)
import System.Mem (performMajorGC)

data Cell
  = Ende
  | Größe !Cell
  | Ärger !Cell
  | Д注文明細書 !Cell
  | Face !Cell
  | !Cell :→ !Cell
  | ConstructorWhoseNameBecomesHostile !Cell
  | Note String

hostile :: String
hostile = "\ESC[2J\r\n\x9b\x202e\x200f\"\\<b>"

main :: IO ()
main = do
  mapM_
    (\(count, cell) -> chain count Ende cell >>= hold)
    [(900, Größe), (800, Ärger), (700, Д注文明細書), (600, Face), (500, (:→ Ende)), (5000, ConstructorWhoseNameBecomesHostile)]
  note <- chain 1 "detnalp-etoN" (\text -> reverse text ++ hostile)
  _ <- evaluate (sum (map fromEnum note))
  evaluate (Note note) >>= hold
  thread <- spawn (newEmptyMVar >>= takeMVar)
  labelThread thread hostile
  hold thread
  performMajorGC
  say "ready"
  void isEOF
