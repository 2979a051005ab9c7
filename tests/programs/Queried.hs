{-# OPTIONS_GHC -fno-cse -fno-full-laziness #-}

-- | Something for each of the manual's queries to find, and a tangle for other tools to take apart.
-- The first line of input is a secret.
module Main (main) where

import Control.Concurrent (newEmptyMVar, takeMVar)
import Control.Exception (evaluate)
import Control.Monad (forM, forM_, replicateM, replicateM_)
import qualified Data.ByteString.Char8 as Bytes
import Data.IORef (IORef, newIORef, writeIORef)
import qualified Data.Map.Strict as Map
import GHC.Conc (labelThread)
import Support
import System.Mem (performMajorGC)
import System.Mem.Weak (mkWeak)

data Order = Order {-# UNPACK #-} !Int {-# UNPACK #-} !Int

data Knot = Knot !(IORef [Knot]) {-# UNPACK #-} !Int

data Node
  = End
  | Shop !(Map.Map Int Order)
  | Job !Node
  | Twice !Node !Node
  | Secret String !Bytes.ByteString
  | Greeting String
  | Endless String
  | Lazy Int
  | !Node :<\&> !Node

spelt :: String -> IO String
spelt text = let copy = map (toEnum . fromEnum) text in copy <$ evaluate (sum (map fromEnum copy))
{-# NOINLINE spelt #-}

-- | Random edges, with cycles and much sharing.
tangle :: Int -> IO ()
tangle seed = do
  knots <- Map.fromList <$> forM [0 .. 1999] (\n -> newIORef [] >>= \cell -> pure (n, Knot cell n))
  forM_ knots $ \(Knot cell n) ->
    mapM (\k -> evaluate (knots Map.! ((n * n * k + seed * k + n `div` 7) `mod` 2000))) [1 .. 1 + n `mod` 3]
      >>= writeIORef cell
  forM_ [5, 700, 1234] $ \n -> evaluate (knots Map.! n) >>= hold

main :: IO ()
main = do
  secret <- getLine >>= spelt
  evaluate (Secret secret (Bytes.pack secret)) >>= hold
  base <- chain 1 1000 (+ 1)
  orders <- {-# SCC "takeOrders" #-} forM [base .. base + 4999] $ \n -> (,) n <$> evaluate (Order n n)
  evaluate (Shop (Map.fromList orders)) >>= hold
  tangle base

  jobs <- chain 3000 End Job
  evaluate (Twice jobs jobs) >>= hold
  evaluate (jobs :<\&> End) >>= hold
  key <- newIORef ()
  chain 500 End Job >>= \value -> mkWeak key value Nothing >>= hold
  hold key

  replicateM_ 40 (spelt "<b>\"gr\252\223e\" \8364\128512\ESC" >>= evaluate . Greeting >>= hold)
  endless <- cycle <$> spelt "abc"
  _ <- evaluate (sum (map fromEnum (take 9 endless)))
  evaluate (Endless endless) >>= hold
  forM_ [1 .. 300] $ \n -> evaluate (Lazy (length (show (base * n)))) >>= hold
  replicateM 3 (chain 0 'x' id >>= evaluate . Bytes.replicate (base * 200)) >>= hold

  gate <- newEmptyMVar
  hold gate
  forM_ [1 :: Int .. 4] $ \_ -> do
    thread <- spawn (chain 100 End Job >>= \queue -> takeMVar gate >> use queue)
    labelThread thread "<i>\"];\\N&lt;"
    hold thread

  performMajorGC
  say "ready"
  _ <- getLine
  pure ()
