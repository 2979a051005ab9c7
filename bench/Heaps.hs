{-# LANGUAGE MagicHash #-}
{-# LANGUAGE UnboxedTuples #-}

-- | @Heaps SHAPE MEGABYTES +RTS -hT -i1000000@ builds a heap, prints how long its own major collection
-- takes, and waits for the end of stdin.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate, finally)
import Control.Monad (forM, forM_, replicateM, unless, void, when)
import Data.Bits (shiftR, xor)
import qualified Data.ByteString as Bytes
import qualified Data.HashMap.Strict as HashMap
import qualified Data.IntMap.Strict as IntMap
import Data.List (foldl')
import qualified Data.Map.Strict as Map
import qualified Data.Text as Text
import Foreign (Ptr, Word32, Word64, Word8, newStablePtr, poke)
import GHC.Arr (Array (..), listArray)
import GHC.Conc (atomically, newTVarIO, readTVar, retry)
import GHC.Exts (Int (..), indexArray#)
import GHC.IOArray (newIOArray, writeIOArray)
import Support (reportAndWait)
import System.Environment (getArgs)
import System.Exit (die)

-- The runtime's own request flag. With -i0 instead, every collection of the build would be a census.
foreign import ccall "&performHeapProfile" performHeapProfile :: Ptr Word8

-- A copying collection leaves as much free as live, and a copy of a large heap needs that room.
foreign import ccall unsafe "returnMemoryToOS" returnMegablocks :: Word32 -> IO ()

-- | A name, the bytes that one element costs, and a builder of that many elements. The crowd and the
-- stack go by round numbers: at 1000 MB, a million threads in 1.2 GB and ten million frames in 0.9 GB.
shapes :: [(String, (Int, Int -> IO ()))]
shapes =
  [ ("maps", (280, hold . customers)),
    ("list", (40, hold . longList)),
    ("graph", (38, randomGraph)),
    ("workers", (1260, manyThreads)),
    ("bytes", (chunkBytes, byteArrays)),
    ("array", (20, pointerArray)),
    ("ring", (32, hold . ring)),
    ("texts", (156, hold . texts)),
    ("crowd", (1000, crowd)),
    ("stack", (100, deepStack))
  ]

hold :: a -> IO ()
hold value = evaluate value >>= void . newStablePtr

scramble :: Int -> Int
scramble seed = fromIntegral (foldl' mix (fromIntegral seed) multipliers `shiftR` 1)
  where
    mix z multiplier = let y = z * multiplier in y `xor` (y `shiftR` 31)
    multipliers = [0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9, 0x94d049bb133111eb] :: [Word64]

data Order = Order {-# UNPACK #-} !Int {-# UNPACK #-} !Double !String Integer

customers :: Int -> IntMap.IntMap (Map.Map Int Order)
customers count = IntMap.fromList [(c, orders c) | c <- [0 .. count `div` 1000]]
  where
    orders c = Map.fromList [(scramble n, order n) | n <- [c * 1000 .. min count (c * 1000 + 999)]]
    order n =
      let code = show (100000 + n `mod` 900000)
       in foldr seq (Order n (fromIntegral n) code (toInteger n ^ (2 :: Int))) code

longList :: Int -> [Int]
longList count = foldl' (\rest n -> n `seq` n : rest) [] [1 .. count]

data Node = Node Node Node Node {-# UNPACK #-} !Int

-- | Three random edges a node, with cycles. About 94 % of the nodes can be reached from the first.
randomGraph :: Int -> IO ()
randomGraph count = mapM_ evaluate nodes >> edge 0 hold
  where
    nodes = listArray (0, count - 1) (map node [0 .. count - 1]) :: Array Int Node
    node n = edge (3 * n + 1) $ \a -> edge (3 * n + 2) $ \b -> edge (3 * n + 3) $ \c -> Node a b c n
    -- Passes the element on as it is: neither forced nor wrapped in a thunk.
    edge :: Int -> (Node -> r) -> r
    edge seed next = case (nodes, scramble seed `mod` count) of
      (Array _ _ _ slots, I# index) -> case indexArray# slots index of (# target #) -> next target

manyThreads :: Int -> IO ()
manyThreads count = do
  mailboxes <- forM [1 .. count] $ \n -> do
    mailbox <- newEmptyMVar
    session <- evaluate (Map.singleton n (show n))
    _ <- forkIO (takeMVar mailbox >>= \key -> print (Map.lookup key session))
    pure mailbox
  yield
  hold mailboxes

chunkBytes :: Int
chunkBytes = 500000

byteArrays :: Int -> IO ()
byteArrays count = forM [1 .. count] (evaluate . Bytes.replicate chunkBytes . fromIntegral) >>= hold

data Slot = Vacant | Taken {-# UNPACK #-} !Int

-- | One mutable array, three quarters full.
pointerArray :: Int -> IO ()
pointerArray count = do
  slots <- newIOArray (1, count) Vacant
  forM_ [1 .. count] $ \n -> when (n `mod` 4 /= 0) (writeIOArray slots n $! Taken n)
  hold slots

data Link = Link Link Link {-# UNPACK #-} !Int

-- | Doubly linked, so every object is shared and the depth is half the count.
ring :: Int -> Link
ring count = final `seq` first
  where
    first = link final 1
    final = lastOf first
    link before n = let this = Link before (if n < count then link this (n + 1) else first) n in this
    lastOf this@(Link _ after n) = after `seq` if n < count then lastOf after else this

texts :: Int -> HashMap.HashMap Text.Text Int
texts count = HashMap.fromList [(key n, n) | n <- [1 .. count]]
  where
    key n = Text.copy (Text.pack ("user-" ++ show (scramble n `mod` 1000000000000000)))

-- | Threads that are unlike each other: in long queues, in transactions, under handlers.
crowd :: Int -> IO ()
crowd count = do
  forM_ [1, 1001 .. count] $ \first -> do
    queue <- newEmptyMVar
    gate <- newTVarIO False
    forM_ [first .. min count (first + 999)] $ \n -> forkIO $ case n `mod` 4 of
      0 -> atomically (readTVar gate >>= (`unless` retry)) >> print n
      1 -> takeMVar queue `finally` print n
      _ -> void (expression (takeMVar queue) (scramble n `mod` 3))
    hold (queue, gate)
    yield

data Visit = Visit !Int !Double (Maybe Integer) | Unvisited

-- | Recurses this many frames deep, through three procedures whose frames each hold a record.
expression, term, factor :: IO () -> Int -> IO Int
expression bottom n = visit bottom n term (+)
{-# NOINLINE expression #-}
term bottom n = visit bottom n (if even (scramble n) then factor else expression) (*)
{-# NOINLINE term #-}
factor bottom n = visit bottom n expression (-)
{-# NOINLINE factor #-}

{-# INLINE visit #-}
visit :: IO () -> Int -> (IO () -> Int -> IO Int) -> (Int -> Int -> Int) -> IO Int
visit bottom 0 _ _ = 0 <$ bottom
visit bottom n next combine = do
  here <- evaluate (visited n)
  below <- next bottom (n - 1)
  pure $! combine below (weight here + n)

{-# NOINLINE visited #-}
visited :: Int -> Visit
visited 0 = Unvisited
visited n = Visit n (fromIntegral n) (Just $! toInteger n)

{-# NOINLINE weight #-}
weight :: Visit -> Int
weight Unvisited = 0
weight (Visit n size extra) = n + round size + maybe 0 fromInteger extra

deepStack :: Int -> IO ()
deepStack count = do
  [arrived, never] <- replicateM 2 newEmptyMVar
  _ <- forkIO (expression (putMVar arrived () >> takeMVar never) count >>= print)
  takeMVar arrived
  hold never

main :: IO ()
main = do
  arguments <- getArgs
  case arguments of
    [shape, megabytes] | Just (cost, build) <- lookup shape shapes -> do
      build (read megabytes * 1000000 `div` cost)
      reportAndWait (poke performHeapProfile 1 >>) (returnMegablocks maxBound)
    _ -> die ("usage: Heaps SHAPE MEGABYTES\nshapes: " ++ unwords (map fst shapes))
