{-# LANGUAGE CPP, MagicHash, UnboxedTuples, ExistentialQuantification #-}
-- | Values, each with what it should look like, and closures as ghc-heap decodes them.
--
-- Lines are "value NAME ADDRESS TEXT" or "closure NAME ADDRESS RECORD". The addresses hold because the
-- nursery is large enough that nothing is collected once they are taken.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad (forM_, void)
import Data.Array (listArray)
import qualified Data.Array.Unboxed as Unboxed
import qualified Data.ByteString.Char8 as Strict
import qualified Data.ByteString.Lazy.Char8 as Lazy
import qualified Data.ByteString.Short as Short
import Data.Int (Int16, Int8)
import qualified Data.IntMap as IntMap
import qualified Data.IntSet as IntSet
import Data.IORef (newIORef, writeIORef, IORef)
import Data.List.NonEmpty (NonEmpty (..))
import qualified Data.Map as Map
import Data.Ratio ((%))
import qualified Data.Sequence as Seq
import qualified Data.Set as Set
import qualified Data.Text as Text
import qualified Data.Text.Lazy as LazyText
import Data.Word (Word32, Word64, Word8)
import GHC.Conc (atomically, newTVarIO, readTVar, retry)
import GHC.Exts
import GHC.Exts.Heap (Box (..), allClosures, asBox, getBoxedClosureData)
import GHC.IO (IO (..), unsafeInterleaveIO, unsafePerformIO)
import Numeric.Natural (Natural)
import Support
import System.Environment (getArgs)
import System.IO (hSetEncoding, stdout, utf8)
import System.Mem (performMajorGC)
import System.Mem.Weak (mkWeakPtr)

#ifdef LIBRARIES
import qualified Data.HashMap.Strict as HashMap
import qualified Data.Vector as Vector
import qualified Data.Vector.Unboxed as UnboxedVector
#endif

data Colour = Red | Green | Blue deriving (Show)
data Tree = Leaf | Node Tree Int Tree deriving (Show)
data Order = Order String Int# Double#
newtype Knot = Knot (IORef (Maybe Knot))
data Counter = Counter Int# | Stopped
data Primitives = Primitives (Array# Int) (SmallArray# Int) ByteArray#

data Sample = forall a. Sample String a String

-- | Showing a value evaluates all of it, and is the oracle for it.
shown :: Show a => String -> a -> Sample
shown name value = Sample name value (show value)

written :: Show a => String -> a -> String -> Sample
written name value text = length (show value) `seq` Sample name value text

add3 :: Int -> Int -> Int -> Int
add3 a b c = a + b + c
{-# NOINLINE add3 #-}

opaque :: a -> a
opaque value = value
{-# NOINLINE opaque #-}

plain :: Int -> [Sample]
plain n =
  [ shown "numbers" (n, negate n, fromIntegral n :: Word, minBound + n, fromIntegral (-n) :: Int8)
  , shown "widths" (fromIntegral (-n) :: Int16, fromIntegral (-n) :: Word8, fromIntegral (-n) :: Word32, fromIntegral (-n) :: Word64)
  , shown "doubles" [fromIntegral n * x | x <- [0, -0, 0.1, 1e-3, -1e6, 1e7, 1.23e300, 1 / 0, 0 / 0, 1 / 3 :: Double]]
  , shown "floats" [fromIntegral n * x | x <- [0.1, 1e20, -2.5 :: Float]]
  , shown "integers" [toInteger n * x | x <- [0, -1, 2 ^ (63 :: Int), -(10 ^ (38 :: Int)), 3 ^ (700 :: Int)]]
  , shown "naturals" [fromIntegral n, fromIntegral n ^ (50 :: Int) :: Natural]
  , shown "ratio" (Just (toInteger n % 3))
  , shown "string" ("say \"" ++ show n ++ "\"\n\\", 'x', '\'')
  , shown "constructors" (Just (negate n), Left (Just Green) :: Either (Maybe Colour) (), [Red, Blue], (), [n > 0, n < 0])
  , shown "tree" (Node (Node Leaf n Leaf) (-1) Leaf)
  , shown "operator" (n :| [2, 3])
  , shown "static" (Just [Just (1000 :: Int), Nothing])
  , shown "text" (Text.drop 2 (Text.pack ("a text of " ++ show n)))
  , shown "bytes" (Strict.take 9 (Strict.drop 2 (Strict.pack ("a \200\&1 byte string " ++ show n))))
  , shown "short" (Short.toShort (Strict.pack (show n)))
  , shown "map" (Map.fromList [(k, show k) | k <- [1 .. 40 * n]])
  , shown "nested" (Map.fromList [(n, Set.fromList [n, 1, 3]), (0, Set.empty)])
  , shown "intmap" (IntMap.fromList [(k * k * k, Just k) | k <- [-n .. n]])
  , shown "intset" (IntSet.fromList [k * 17 | k <- [-3 * n .. 30 * n]])
  , shown "seq" (foldl (Seq.|>) Seq.empty [1 .. 40 * n], Seq.singleton n, Seq.empty :: Seq.Seq ())
  , written "unicode" (Text.pack ("λ😀\ESC[" ++ show n), "é\8238" ++ show n) "(\"λ😀\\27[7\", \"é\\8238\\&7\")"
  , written "lazybytes" (Lazy.fromChunks [Strict.pack "ab", Strict.pack (show n)]) "fromChunks [\"ab\", \"7\"]"
  , written "lazytext" (LazyText.fromChunks [Text.pack "ab", Text.pack (show n)]) "fromChunks [\"ab\", \"7\"]"
  , written "array" (listArray (1, 3 :: Int) [n ..]) "listArray (1, 3) [7, 8, 9]"
  , written "unboxed" (Unboxed.listArray (1, 3) [n ..] :: Unboxed.UArray Int Int) "listArray (1, 3) [7#, 8#, 9#]"
  , let long = [1 .. 20000 + n] in sum long `seq` Sample "long" long "[1, 2, 3, *]"
#ifdef LIBRARIES
  , shown "hashmap" (HashMap.fromList [(show k, k) | k <- [1 .. 300 * n]])
  , written "vector" (Vector.slice 1 2 (opaque (Vector.fromList [n, 8, 9, 10]))) "Vector [8, 9]"
  , written "unboxedvector" (UnboxedVector.generate 3 (+ n)) "Vector {-8-byte elements?-} [7#, 8#, 9#]"
#endif
  ]
{-# NOINLINE plain #-}

-- | What 'show' cannot print. Here a * stands for a name.
structures :: Int -> IO [Sample]
structures n@(I# unboxed) = do
  let shared = opaque (Node Leaf n Leaf)
      ring = n : 2 : ring
      chunks = Lazy.cycle (Lazy.pack (show n))
      (first, second) = opaque (opaque (n, n))
      sample name text value = (\evaluated -> Sample name evaluated text) <$> evaluate value
  void (evaluate shared)
  void (evaluate (Lazy.index chunks 5))
  void (evaluate (length (take 5 ring)))
  knot <- newIORef Nothing
  writeIORef knot (Just (Knot knot))
  cells <- (,,,) <$> newIORef n <*> newMVar 'a' <*> (newEmptyMVar :: IO (MVar ())) <*> newTVarIO True
  later <- unsafeInterleaveIO (pure (show n))
  partial <- evaluate (opaque add3 n)
  gate <- newEmptyMVar
  let stuck = unsafePerformIO (takeMVar gate) + n
  thread <- spawn (void (evaluate (opaque stuck)))
  hold gate
  let interrupted = unsafePerformIO (takeMVar gate) * n
  spawn (void (evaluate (opaque interrupted))) >>= killThread
  sequence
    [ sample "shared" "let x1 = Node Leaf 7 Leaf in (x1, x1)" (shared, shared)
    , sample "ring" "let x1 = 7 : 2 : x1 in x1" ring
    , sample "chunks" "fromChunks [\"7\", …]" chunks
    , sample "knot" "let x1 = IORef (Just x1) in x1" knot
    , sample "cells" "(IORef 7, MVar 'a', <empty MVar>, TVar True)" cells
    , sample "unpacked" "Order [] 7# 0x401c000000000000#{-7.0?-}" (Order [] unboxed (int2Double# unboxed))
    , sample "counters" "(Counter 0#, Counter 5000000#, Stopped)" (Counter 0#, Counter 5000000#, Stopped)
    , sample "thunk" "Just <thunk *7*>" (Just (opaque (add3 n) n n))
    , sample "lazystring" "\"ab\" ++ <thunk *>" ('a' : 'b' : later)
    , sample "selector" "let x1 = <thunk *> in (<thunk selecting field 0 of x1>, <thunk selecting field 1 of x1>)"
        (first, second)
    , sample "partial" "<partial application <function *> 7>" partial
    , sample "interrupted" "Just <thunk whose evaluation was interrupted>" (Just interrupted)
    , pure (Sample "blackhole" stuck "<thunk under evaluation>")
    , sample "thread" "<thread *>" thread
    ]
{-# NOINLINE structures #-}

primitives :: Int -> IO Primitives
primitives n = IO $ \s -> case newArray# 200# n s of
  (# s1, large #) -> case unsafeFreezeArray# large s1 of
    (# s2, array #) -> case newSmallArray# 3# n s2 of
      (# s3, few #) -> case unsafeFreezeSmallArray# few s3 of
        (# s4, small #) -> case newByteArray# 16# s4 of
          (# s5, buffer #) -> case unsafeFreezeByteArray# buffer (setByteArray# buffer 0# 16# 65# s5) of
            (# s6, bytes #) -> (# s6, Primitives array small bytes #)

-- | An AP of a BCO, as the interpreter makes them. It is never run.
bytecode :: Primitives -> IO Box
bytecode (Primitives array _ _) = IO $ \s -> case newByteArray# 8# s of
  (# s1, buffer #) -> case unsafeFreezeByteArray# buffer (setByteArray# buffer 0# 8# 0# s1) of
    (# s2, zero #) -> case newBCO# zero zero array 0# zero s2 of
      (# s3, object #) -> case mkApUpd0# object of
        (# application #) -> (# s3, Box application #)

-- | A closure and those a few steps from it. ghc-heap cannot safely look into threads.
describe :: Int -> String -> Box -> IO ()
describe depth name box = do
  closure <- getBoxedClosureData box
  putStrLn (unwords ["closure", name, show box, show closure])
  forM_ (if depth > 0 then take 4 (allClosures closure) else []) (describe (depth - 1) name)

main :: IO ()
main = do
  hSetEncoding stdout utf8
  n <- (+ 7) . length <$> getArgs
  samples <- (plain n ++) <$> structures n
  forM_ samples (\(Sample _ _ text) -> evaluate (length text))
  variable <- newTVarIO n
  waiting <- spawn (atomically (readTVar variable >> retry))
  weak <- mkWeakPtr variable Nothing
  arrays <- primitives n
  application <- bytecode arrays
  function <- evaluate (opaque (add3 n . (+ n)))
  let others = [("arrays", asBox arrays), ("weak", asBox weak), ("function", asBox function), ("ap", application)]
  hold (samples, others, waiting, variable)
  performMajorGC >> performMajorGC
  forM_ (Sample "waiting" waiting "<thread *>" : samples) $ \(Sample name value text) ->
    putStrLn (unwords ["value", name, show (asBox value), text])
  forM_ samples $ \(Sample name value _) ->
    describe (if name `elem` ["blackhole", "thread"] then 0 else 2) name (asBox value)
  forM_ others (uncurry (describe 2))
  say "ready"
  void getLine
