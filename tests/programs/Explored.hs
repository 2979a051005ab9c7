-- | A leak behind two records, two kinds of deadlock, a secret, and markup wherever a program can put text.
-- It adds sessions at the start and after each line.
-- The argument is a number of threads with long labels and varied stacks.
module Main (main) where

import Control.Concurrent (MVar, ThreadId, newEmptyMVar, putMVar, takeMVar, yield)
import Control.Exception (evaluate)
import Control.Monad (forM_, void)
import qualified Data.ByteString.Char8 as Bytes
import Data.IORef (IORef, modifyIORef', newIORef)
import Data.List (foldl')
import qualified Data.Map.Strict as Map
import GHC.Conc (labelThread)
import Support
import System.Environment (getArgs)
import System.IO.Unsafe (unsafePerformIO)
import System.Mem (performMajorGC)

data Session = Session !Int !String

data Service = Service !(IORef (Map.Map Int Session)) !Banner

-- | The tests overwrite this constructor's name in the executable.
data Banner = ConstructorWhoseNameBecomesMarkup !String !Bytes.ByteString

-- | Long paths: of one constructor, and of two in turn with a rare third.
data Plain = Plain !Plain | End

data Ring = Odd !Ring | Even !Ring | Rare !Ring | Stop

turn :: Ring -> Int -> Ring
turn rest n
  | n `mod` 7001 == 0 = Rare rest
  | even n = Even rest
  | otherwise = Odd rest

markup :: String
markup = "</script><img src=x onerror=alert(1)><!--"

forced :: String -> IO String
forced text = text <$ evaluate (sum (map fromEnum text))
{-# NOINLINE forced #-}

-- | Two thunks, each of which needs the other once the gate opens.
knot :: MVar () -> IO (Int, Int)
knot gate = pure (left, right)
  where
    left = unsafePerformIO (takeMVar gate >> evaluate right) + 1
    right = unsafePerformIO (yield >> evaluate left) + 2
{-# NOINLINE knot #-}

-- | Gives each number a stack of its own: its bits choose the frames.
guarded :: Int -> IO () -> IO ()
guarded 0 action = action
guarded n action
  | even n = guarded (n `div` 2) action >> say "even"
  | otherwise = guarded (n `div` 2) action >> say "odd"

named :: String -> IO () -> IO ThreadId
named label action = spawn action >>= \thread -> thread <$ (labelThread thread label >> hold thread)

main :: IO ()
main = do
  crowd <- sum . map read <$> getArgs
  sessions <- newIORef Map.empty
  text <- forced markup
  secret <- forced (reverse "terces-detnalp")
  evaluate (Service sessions (ConstructorWhoseNameBecomesMarkup text (Bytes.pack secret))) >>= hold

  chain 20000 End Plain >>= hold
  evaluate (foldl' turn Stop [1 .. 30000]) >>= hold

  gate <- newEmptyMVar
  (left, right) <- knot gate
  _ <- named "payments" (void (evaluate left))
  _ <- named markup (void (evaluate right))
  putMVar gate ()
  forM_ [1 .. crowd :: Int] $ \n ->
    named (show n ++ replicate 250 '<') (guarded (n `mod` 128) (newEmptyMVar >>= takeMVar))

  forM_ [0 ..] $ \batch -> do
    forM_ [batch * 20000 + 1 .. batch * 20000 + 20000] $ \n -> do
      name <- forced (secret ++ show n)
      modifyIORef' sessions (Map.insert n (Session n name))
    performMajorGC
    spawn (newEmptyMVar >>= takeMVar) >>= (`labelThread` "forgotten")
    say "ready"
    getLine
