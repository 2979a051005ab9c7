-- | Plants secrets wherever a program can keep them. Each but the literal is made at run time from the
-- argument, with a word that says where it is.
module Main (main) where

import Control.Concurrent (myThreadId, newEmptyMVar, takeMVar)
import Control.Exception (evaluate)
import qualified Data.ByteString.Char8 as Bytes
import qualified Data.ByteString.Short as Short
import Foreign.C.String (newCString)
import GHC.Conc (labelThread)
import Support
import System.Environment (getArgs)
import System.Mem (performMajorGC)

data Vault = Vault String !Bytes.ByteString !Short.ShortByteString {-# UNPACK #-} !Int [Int] !Bytes.ByteString

forced :: [a] -> IO [a]
forced list = evaluate (foldr seq list list)

main :: IO ()
main = do
  [secret, digits] <- getArgs
  let number = read digits :: Int
      bytes place = Bytes.pack (secret ++ place)
  string <- forced (secret ++ "-string")
  small <- forced (map fromEnum secret)
  literal <- evaluate (Bytes.pack "swordfish-literal")
  evaluate (Vault string (bytes "-pinned") (Short.toShort (bytes "-unpinned")) number small literal) >>= hold
  evaluate (Bytes.concat (replicate 1000 (bytes "-large"))) >>= hold
  _ <- newCString (secret ++ "-malloc")
  gate <- newEmptyMVar
  hold gate
  _ <- spawn $ do
    myThreadId >>= (`labelThread` (secret ++ "-label"))
    onStack <- evaluate (number + 1)
    () <- takeMVar gate
    print (onStack * 3)
  performMajorGC
  _ <- evaluate (bytes "-garbage")
  say "ready"
  _ <- getLine
  pure ()
