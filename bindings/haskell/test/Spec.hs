{-# LANGUAGE MagicHash #-}

-- | Compares the binding with ghc-heap. Two snapshots are left in the folder given as an argument, if there is one.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate, try)
import Control.Monad
import qualified Data.ByteString.Char8 as Bytes
import Data.IORef
import Data.List (isInfixOf, nub)
import Foreign.C.String (CString, withCString)
import Foreign.StablePtr (StablePtr, newStablePtr)
import GHC.Conc (atomically, newTVarIO, readTVar, writeTVar)
import GHC.Exts (Int (I#), Int#)
import qualified GHC.Exts.Heap as Heap
import qualified GHC.Exts.Heap.Closures as Heap (closureSize)
import GHC.IORef (IORef (..))
import GHC.STRef (STRef (..))
import System.Directory (getTemporaryDirectory, removeFile)
import System.Environment (getArgs)
import System.Exit (die)
import System.Mem (performGC)

import Heapwright

data Order = Order Int# (Maybe Int) [Int]

data Marker = Unmarked | Marker !Marker

foreign import ccall unsafe "decoded_word" decodedWord :: StablePtr Order -> Int -> CString -> IO Int
foreign import ccall unsafe "save_unstopped" saveUnstopped :: CString -> IO Bool

expect :: (Eq a, Show a) => String -> a -> a -> IO ()
expect what wanted got = unless (wanted == got) $ die (what ++ ": " ++ show got ++ ", not " ++ show wanted)

-- | Evaluated, on the heap, and beyond the runtime's static small numbers.
numbers :: Int -> IO [Int]
numbers count = foldM (\rest n -> (: rest) <$!> evaluate (n + 1000)) [] [count, count - 1 .. 1]
{-# NOINLINE numbers #-}

order :: [Int] -> IO Order
order items = do
  price@(I# unboxed) <- evaluate (sum items)
  evaluate (Order unboxed (Just price) items)
{-# NOINLINE order #-}

-- | The constructors and sizes that ghc-heap finds, each once. Here only the empty list is static.
oracle :: a -> IO [(String, Int)]
oracle value = performGC >> go [] [Heap.asBox value]
  where
    go _ [] = pure []
    go seen (next : rest) = do
      known <- or <$> mapM (Heap.areBoxesEqual next) seen
      found <- Heap.getBoxedClosureData next
      if known || Heap.name found == "[]" then go seen rest else
        ((Heap.modl found ++ "." ++ Heap.name found, 8 * Heap.closureSize next) :)
          <$> go (next : seen) (Heap.allClosures found ++ rest)

sizes :: IO ()
sizes = do
  items <- numbers 100
  orders <- replicateM 3 (order items) >>= foldM (\rest one -> pure $! one : rest) []
  objects <- oracle orders
  sizeOf orders >>= expect "sizeOf" (sum (map snd objects))
  entries <- census orders
  expect "rows" (length (nub (map fst objects))) (length entries)
  forM_ entries $ \(Entry name count bytes) -> do
    let its = [size | (other, size) <- objects, other == name]
    expect name (length its, sum its) (count, bytes)
  sizeOf () >>= expect "a static value" 0

closures :: IO ()
closures = do
  value@(Order _ _ items) <- numbers 3 >>= order
  performGC
  theirs <- Heap.getClosureData value
  ours <- closure value
  expect "name" (Heap.modl theirs ++ "." ++ Heap.name theirs) (closureName ours)
  expect "type" (show (Heap.tipe (Heap.info theirs))) (closureType ours)
  expect "bytes" (8 * Heap.closureSize (Heap.asBox value)) (closureBytes ours)
  expect "words" (map fromIntegral (Heap.dataArgs theirs))
    [word | ("words", List fields) <- closureFields ours, Word word <- fields]
  performGC
  zipWithM same (children ours) [box child | Heap.Box child <- Heap.ptrArgs theirs] >>= expect "children" [True, True]
  mapM (same (box items)) (children ours) >>= expect "identity" [False, True]

  IORef (STRef variable) <- newIORef value
  cell <- closureOf (boxUnlifted variable)
  expect "an unlifted value" "MUT_VAR" (take 7 (closureType cell))
  mapM (same (box value)) (children cell) >>= expect "its contents" [True]
  [array] <- filterM (fmap ((== "ARR_WORDS") . closureType) . closureOf)
    =<< fmap concat . mapM (fmap children . closureOf) . children =<< closure =<< evaluate (Bytes.pack (show items))
  payload <- closureFields <$> closureOf array
  expect "a byte array" [True] [Bytes.pack (show items) `Bytes.isPrefixOf` bytes | ("payload", Bytes bytes) <- payload]

thunks :: IO ()
thunks = do
  items <- numbers 5
  let late = sum items
      isThunk found = case found of
        Heap.ThunkClosure {} -> True
        Heap.APClosure {} -> True
        _ -> False
  value <- foldM (\rest n -> pure $! n : rest) [late] items
  found <- thunksIn value
  expect "the path" [[("GHC.Types.:", 1, 5), ("GHC.Types.:", 0, 1)]]
    [[(plain holder, field, times) | Step holder field times <- path] | Thunk _ path <- found]
  render defaultBounds value >>= expect "a thunk is shown" True . isInfixOf "<thunk"
  _ <- sizeOf value >> census value >> closure late
  Heap.getClosureData late >>= expect "nothing was evaluated" True . isThunk
  _ <- evaluate late
  thunksIn value >>= expect "none is left" []
  render defaultBounds value >>= expect "the value" "[1005, 1004, 1003, 1002, 1001, 5015]"
  render defaultBounds (items, items) >>= expect "sharing" True . isInfixOf "let "
  where plain holder = if last holder == ':' then "GHC.Types.:" else holder

-- | Each cell always holds one of two lists of one size, so every answer must be the same.
contention :: IO ()
contention = do
  lists <- replicateM 2 (numbers 50)
  [one, other] <- pure lists
  cells@(ref, mvar, tvar, _) <- (,,,) <$> newIORef one <*> (numbers 60 >>= newMVar) <*> (numbers 70 >>= newTVarIO)
    <*> myThreadId
  performGC
  quiet <- sizeOf cells
  waiting <- forkOn 1 $ forever $ writeIORef ref other >> readMVar mvar >> writeIORef ref one >> yield
  changing <- forkOn 2 $ forever $ atomically (readTVar tvar >>= writeTVar tvar) >> readMVar mvar >> yield
  replicateM_ 15 $ do
    sizeOf cells >>= expect "size while others write" quiet
    thunksIn cells >>= expect "thunks while others write" []
    render defaultBounds cells >>= expect "a lock is shown" False . (\text -> any (`isInfixOf` text) ["HOLE", "PRIM"])
  mapM_ killThread [waiting, changing]

churn :: Marker -> IO ()
churn marker = numbers 100 >>= newIORef . (,) marker >>= readIORef >>= \(kept, _) -> churn kept
{-# NOINLINE churn #-}

snapshots :: FilePath -> IO ()
snapshots file = do
  items <- numbers 3
  orders <- replicateM 4321 (order items)
  -- Two threads compute meanwhile, and only they hold their markers.
  started <- newEmptyMVar
  workers <- forM [1, 2] $ \n -> forkOn n $ do
    marker <- foldM (\rest _ -> evaluate (Marker rest)) Unmarked =<< numbers (500 * n)
    putMVar started ()
    churn marker
  replicateM_ 2 (takeMVar started)
  snapshotSelf file
  mapM_ killThread workers
  withCString (file ++ ".unstopped") saveUnstopped >>= expect "saving from C" True
  held <- mapM (evaluate >=> newStablePtr) orders
  forM_ [(path, size, word) | path <- ["", file], (size, word) <- [(32, sum items), (24, -1), (0, -1)]] $
    \(path, size, word) -> withCString path (decodedWord (last held) size) >>= expect "decoding" word
  failure <- try (snapshotSelf "/nonexistent/heap")
  expect "a bad path" True (either (\(HeapwrightError text) -> "/nonexistent" `isInfixOf` text) (const False) failure)

main :: IO ()
main = do
  arguments <- getArgs
  file <- (++ "/heapwright-spec.snapshot") <$> foldr (const . pure) getTemporaryDirectory arguments
  snapshots file
  when (null arguments) (mapM_ removeFile [file, file ++ ".unstopped"])
  sizes >> closures >> thunks >> contention
  putStrLn "passed"
