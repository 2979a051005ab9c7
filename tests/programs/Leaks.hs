{-# LANGUAGE BangPatterns #-}

-- | @Leaks NAME leaky|fixed@ runs a small program with one mistake, or its repaired twin. It says "ready"
-- at its worst moment, and goes on when it gets a line.
module Main (main) where

import Control.Concurrent
import Control.Concurrent.STM
import Control.Exception (IOException, catch, evaluate)
import Control.Monad
import qualified Control.Monad.State.Lazy as LazyState
import qualified Control.Monad.State.Strict as State
import qualified Control.Monad.Writer.Strict as Writer
import Data.Array.IO (IOUArray, newArray)
import Data.Array.Unboxed (Array, UArray, listArray, (!))
import qualified Data.ByteString.Char8 as Bytes
import qualified Data.ByteString.Lazy as LazyBytes
import qualified Data.ByteString.Short as Short
import Data.IORef
import Data.List (foldl')
import qualified Data.Map.Lazy as Lazy
import qualified Data.Map.Strict as Map
import Data.Monoid (Sum (..))
import qualified Data.Text as Text
import Foreign hiding (newArray, void)
import GHC.Clock (getMonotonicTime)
import GHC.ForeignPtr (mallocPlainForeignPtrBytes)
import Support
import System.Environment (getArgs)
import System.IO.Unsafe (unsafeInterleaveIO)
import System.Mem (performMajorGC)

main :: IO ()
main = do
  [name, variant] <- getArgs
  forM_ (lookup name programs) (\program -> program (variant == "leaky") 40000)

-- | Each takes whether to leak, and a number of requests that the optimiser cannot know.
programs :: [(String, Bool -> Int -> IO ())]
programs =
  [ ("counter", counter),
    ("stats", stats),
    ("versions", versions),
    ("histogram", histogram),
    ("state", state),
    ("writer", writer),
    ("lazy-state", lazyState),
    ("buckets", buckets),
    ("report", report),
    ("lazy-copy", lazyCopy),
    ("pipe", pipe),
    ("broadcast", broadcast),
    ("wrappers", wrappers),
    ("summaries", summaries),
    ("callback", callback),
    ("generations", generations),
    ("composition", composition),
    ("constant", constant),
    ("chan", chan),
    ("tchan", tchan),
    ("tqueue", tqueue),
    ("workers", workers),
    ("registry", registry),
    ("recursion", recursion),
    ("forcing", forcing),
    ("headers", headers),
    ("titles", titles),
    ("cookies", cookies),
    ("rows", rows),
    ("trie", trie),
    ("bounded", bounded),
    ("mailboxes", mailboxes),
    ("recent", recent),
    ("retrying", retrying),
    ("labels", labels),
    ("tokens", tokens),
    ("countries", countries),
    ("blobs", blobs),
    ("finalizers", finalizers),
    ("handles", handles),
    ("buffers", buffers),
    ("tables", tables),
    ("index", index),
    ("parsing", parsing),
    ("images", images),
    ("pool", pool),
    ("boards", boards),
    ("everything", everything),
    ("crowded", crowded),
    ("dropping", dropping),
    ("swelling", swelling),
    ("ticking", ticking),
    ("wrapping", wrapping),
    ("growing", growing)
  ]
{-# NOINLINE programs #-}

pause :: IO ()
pause = performMajorGC >> say "ready" >> void getLine

holding :: a -> IO ()
holding value = pause >> use value

times :: Int -> (Int -> IO ()) -> IO ()
times n action = when (n > 0) (action n >> times (n - 1) action)
{-# NOINLINE times #-}

-- | Evaluates a value only in the repaired twin.
settle :: Bool -> a -> IO a
settle leaky value = if leaky then pure value else evaluate value
{-# NOINLINE settle #-}

table :: Int -> (Int -> IO a) -> IO (Map.Map Int a)
table n make = foldM (\m key -> make key >>= \value -> pure $! Lazy.insert key value m) Map.empty [1 .. n]
{-# NOINLINE table #-}

data Order = Order !Int !Int

orders :: Int -> Int -> IO (Map.Map Int Order)
orders n seed = table n (\key -> pure $! Order key seed)

total :: Map.Map Int Order -> Int
total = Map.foldl' (\sofar (Order _ cents) -> sofar + cents) 0
{-# NOINLINE total #-}

counter :: Bool -> Int -> IO ()
counter leaky n = do
  hits <- newIORef 0
  times (5 * n) (\k -> (if leaky then modifyIORef else modifyIORef') hits (+ k))
  holding hits

data Stats = Stats {served :: Int, volume :: Int}

stats :: Bool -> Int -> IO ()
stats leaky n = do
  shared <- newTVarIO (Stats 0 0)
  times (3 * n) $ \size -> do
    Stats count bytes <- readTVarIO shared
    new <- Stats <$> settle leaky (count + 1) <*> settle leaky (bytes + size)
    atomically (writeTVar shared new)
  holding shared

-- | Each field refers to the whole record before.
versions :: Bool -> Int -> IO ()
versions leaky n = do
  shared <- newMVar (Stats 0 0)
  times (3 * n) $ \size -> modifyMVar_ shared $ \old ->
    Stats <$> settle leaky (served old + 1) <*> settle leaky (volume old + size)
  holding shared

histogram :: Bool -> Int -> IO ()
histogram leaky n = evaluate (foldl' add Map.empty [1 .. 5 * n]) >>= holding
  where
    add sums k = (if leaky then Lazy.insertWith else Map.insertWith) (+) (k `mod` n) k sums

state :: Bool -> Int -> IO ()
state leaky n = State.execStateT (mapM_ step [1 .. 5 * n]) 0 >>= holding
  where
    step k = (if leaky then State.modify else State.modify') (+ k)

writer :: Bool -> Int -> IO ()
writer True n = Writer.execWriterT (mapM_ (Writer.tell . Sum) [1 .. 10 * n] >> Writer.lift pause) >>= use
writer False n =
  State.execStateT (mapM_ (\k -> State.modify' (+ k)) [1 .. 10 * n] >> State.lift pause) 0 >>= use

lazyState :: Bool -> Int -> IO ()
lazyState True n = LazyState.runStateT (mapM_ (\k -> LazyState.modify (+ k)) [1 .. 3 * n]) 0 >>= holding
lazyState False n = state False n

data Histogram = Histogram {counts :: Map.Map Int Int, observed :: Int}

-- | The record is evaluated at each update, but its fields are not.
buckets :: Bool -> Int -> IO ()
buckets leaky n = do
  latency <- newIORef (Histogram (Map.fromList [(bound, 0) | bound <- [0 .. 9]]) 0)
  times (2 * n) $ \k -> do
    atomicModifyIORef' latency (\old -> (observe k old, ()))
    unless leaky (readIORef latency >>= \new -> void (evaluate (observed new + Map.size (counts new))))
  holding latency
  where
    observe k old = Histogram (Map.adjust (+ 1) (k `mod` 10) (counts old)) (observed old + 1)

-- | The copy of a lazy ByteString is itself lazy.
lazyCopy :: Bool -> Int -> IO ()
lazyCopy leaky n =
  table (n `div` 80) (message 16000 >=> keep . LazyBytes.take 16 . LazyBytes.fromStrict) >>= holding
  where
    keep piece = if leaky then pure (LazyBytes.copy piece) else LazyBytes.empty <$ evaluate piece

data Pipe = Yield Int (() -> Pipe) | Done

source :: Int -> Int -> Pipe
source from to = if from > to then Done else let rest = source (from + 1) to in Yield from (const rest)
{-# NOINLINE source #-}

-- | A stream that takes no argument becomes a constant, and is unrolled as it runs.
pipe :: Bool -> Int -> IO ()
pipe leaky n = forM_ [n, n + 1] (\k -> drain (if leaky then source 1 200000 else source 1 (5 * k)) >> pause)
  where
    drain (Yield _ next) = drain (next ())
    drain Done = pure ()

-- | The one subscriber keeps up, but nothing reads the original channel.
broadcast :: Bool -> Int -> IO ()
broadcast leaky n = do
  events <- newChan
  subscription <- if leaky then dupChan events else pure events
  times (3 * n) (\k -> (writeChan events $! Order k k) >> void (readChan subscription))
  holding (events, subscription)

foreign import ccall "wrapper" wrap :: IO () -> IO (FunPtr (IO ()))

wrappers :: Bool -> Int -> IO ()
wrappers leaky n =
  times (n `div` 20) (orders 40 >=> wrap . print . total >=> unless leaky . freeHaskellFunPtr) >> pause

data Report = Report String Int

report :: Bool -> Int -> IO ()
report leaky n = orders (2 * n) 1 >>= settle leaky . total >>= newIORef . Report "daily" >>= holding

summaries :: Bool -> Int -> IO ()
summaries leaky n = table (n `div` 20) (orders 50 >=> settle leaky . total) >>= holding

callback :: Bool -> Int -> IO ()
callback leaky n = do
  book <- orders (2 * n) 1
  let !count = Map.size book
  handler <- if leaky then newIORef (\key -> Map.findIndex key book > 0) else newIORef (<= count)
  holding handler

data World = World !(Map.Map Int Order) Int

change :: World -> Int -> Int
change (World old drift) new = drift + new - total old
{-# NOINLINE change #-}

generations :: Bool -> Int -> IO ()
generations leaky n = foldM step (World Map.empty 0) [1 .. 100] >>= holding
  where
    step old tick = do
      book <- orders (n `div` 40) tick
      settle leaky (change old tick) >>= evaluate . World book

composition :: Bool -> Int -> IO ()
composition leaky n = do
  pending <- newIORef (pure ())
  sink <- newIORef 0
  times (5 * n) $ \ !k ->
    (if leaky then \action -> modifyIORef' pending (>> action) else id) (writeIORef sink k)
  holding pending

-- | Full laziness makes the list a constant, which the second use keeps.
constant :: Bool -> Int -> IO ()
constant leaky n = scan n >> pause >> scan (n + 1)
  where
    scan k = void (evaluate (if leaky then matches k else matchesUpTo 300000 k))

matches :: Int -> Int
matches k = countAbove k (map (* 3) [1 .. 300000])
{-# NOINLINE matches #-}

matchesUpTo :: Int -> Int -> Int
matchesUpTo limit k = countAbove k (map (* 3) [1 .. limit])
{-# NOINLINE matchesUpTo #-}

countAbove :: Int -> [Int] -> Int
countAbove k = length . filter (> k)
{-# NOINLINE countAbove #-}

-- | The reader of the leaky twin stalls after one item.
channel :: (Order -> IO ()) -> IO Order -> Bool -> Int -> IO ()
channel write receive leaky n = do
  write (Order 1 1) >> write (Order 2 2) >> receive >>= use
  times (3 * n) (\k -> (write $! Order k k) >> unless leaky (void receive))
  pause >> write (Order 0 0) >> receive >>= use
{-# INLINE channel #-}

chan, tchan, tqueue :: Bool -> Int -> IO ()
chan leaky n = newChan >>= \c -> channel (writeChan c) (readChan c) leaky n
tchan leaky n = newTChanIO >>= \c -> channel (atomically . writeTChan c) (atomically (readTChan c)) leaky n
tqueue leaky n =
  newTQueueIO >>= \q -> channel (atomically . writeTQueue q) (atomically (readTQueue q)) leaky n

workers :: Bool -> Int -> IO ()
workers leaky n = do
  reply <- newEmptyMVar :: IO (MVar ())
  times (n `div` 8) (\_ -> spawn (takeMVar reply >> say "served") >>= unless leaky . killThread)
  holding reply

registry :: Bool -> Int -> IO ()
registry leaky n = do
  running <- newIORef Map.empty
  times (n `div` 8) $ \k -> do
    thread <- spawn (pure ())
    modifyIORef' running ((if leaky then id else Map.delete k) . Map.insert k thread)
  holding running

recursion :: Bool -> Int -> IO ()
recursion leaky n = (if leaky then deep else flat 0) (10 * n) >>= use
  where
    deep 0 = 0 <$ pause
    deep k = deep (k - 1) >>= \rest -> pure $! rest * 3 + k
    flat !sofar 0 = sofar <$ pause
    flat sofar k = flat (sofar * 3 + k) (k - 1)

-- | Pauses when the sum is at last demanded, and evaluation has reached its first term.
forcing :: Bool -> Int -> IO ()
forcing leaky n = do
  hits <- unsafeInterleaveIO (0 <$ pause) >>= newIORef
  times (5 * n) (\k -> (if leaky then modifyIORef else modifyIORef') hits (+ k))
  readIORef hits >>= print

message :: Int -> Int -> IO Bytes.ByteString
message size k = evaluate (Bytes.pack (show k) <> Bytes.replicate size ' ')
{-# NOINLINE message #-}

headers :: Bool -> Int -> IO ()
headers True n = table (n `div` 80) (message 16000 >=> evaluate . Bytes.take 16) >>= holding
headers False n = table (n `div` 80) (message 16000 >=> evaluate . Short.toShort . Bytes.take 16) >>= holding

titles :: Bool -> Int -> IO ()
titles leaky n = table (n `div` 80) (evaluate . page >=> evaluate . keep . Text.take 16) >>= holding
  where
    page k = Text.pack (show k) <> Text.replicate 16000 (Text.singleton ' ')
    keep = if leaky then id else Text.copy

data Cookie = Cookie !Int {-# UNPACK #-} !Bytes.ByteString !Int

cookies :: Bool -> Int -> IO ()
cookies leaky n = table (n `div` 80) (\k -> message 16000 k >>= cookie k) >>= holding
  where
    cookie k request = pure $! Cookie k (keep (Bytes.take 16 (Bytes.drop 9000 request))) k
    keep = if leaky then id else Bytes.copy

data Row = Row !Int {-# UNPACK #-} !Text.Text {-# UNPACK #-} !Text.Text

rows :: Bool -> Int -> IO ()
rows leaky n = table (n `div` 80) (\k -> evaluate (page k) >>= row k . drop 900 . Text.words) >>= holding
  where
    page k = Text.pack (unwords (map show [100000 + k .. 102000 + k]))
    keep = if leaky then id else Text.copy
    row k pieces = pure $! Row k (keep (head pieces)) (keep (pieces !! 7))

data Trie = Trie Trie !Int Trie

grow :: Int -> Trie
grow k = Trie (grow (2 * k)) k (grow (2 * k + 1))

memo :: Trie
memo = grow 1
{-# NOINLINE memo #-}

-- | A top-level memo trie keeps every node that was ever looked up.
trie :: Bool -> Int -> IO ()
trie leaky n = forM_ [n, n + 1] (\k -> times (2 * k) (search (if leaky then memo else grow k)) >> pause)
  where
    search node@(Trie left _ right) key
      | key < 2 = void (evaluate node)
      | otherwise = search (if even key then left else right) (key `div` 2)

-- | The reader is behind in both twins, but the repaired one's writer has to wait.
bounded :: Bool -> Int -> IO ()
bounded True n = tqueue True n
bounded False n = do
  queue <- newTBQueueIO (fromIntegral n)
  _ <- spawn (forM_ [1 ..] (\k -> atomically (writeTBQueue queue $! Order k k)))
  pause >> atomically (readTBQueue queue) >>= use

-- | Each client has a queue, and none is large.
mailboxes :: Bool -> Int -> IO ()
mailboxes leaky n = do
  clients <- table 200 (const newTQueueIO)
  times (n `div` 100) $ \k -> forM_ clients $ \queue ->
    atomically (writeTQueue queue k >> unless leaky (void (readTQueue queue)))
  holding clients

recent :: Bool -> Int -> IO ()
recent leaky n = do
  events <- newIORef []
  times (2 * n) $ \k -> do
    modifyIORef' events (take 10 . (k :))
    readIORef events >>= void . settle leaky . length
  holding events

retrying :: Bool -> Int -> IO ()
retrying leaky n = if leaky then loop (2 * n) else times (2 * n) (guarded . use) >> pause
  where
    loop k = guarded (if k == 0 then pause else loop (k - 1))
    guarded action = action `catch` \failure -> print (failure :: IOException)

-- | The array behind a Text may be longer, and end in whatever was there before.
labels :: Bool -> Int -> IO ()
labels leaky n = do
  known <- table 20 label
  table n (\k -> (if leaky then label else evaluate . (known Map.!)) (k `mod` 20 + 1)) >>= holding
  where
    label k = evaluate (Text.pack ("a label for the orders of the country number " ++ show k))

-- | Each token that is kept is allocated among scratch buffers that are not.
tokens :: Bool -> Int -> IO ()
tokens True n = table (n `div` 16) (\k -> message 1500 k >> message 1500 (-k) >> message 8 k) >>= holding
tokens False n = table (n `div` 16) (message 1500 >=> evaluate . Short.toShort . Bytes.take 12) >>= holding

countries :: Bool -> Int -> IO ()
countries leaky n = do
  known <- table 20 name
  let country c = if leaky then name c else pure $! known Map.! c
  table (n `div` 2) (\k -> country (k `mod` 20 + 1)) >>= holding
  where
    name c = let text = "the country of " ++ show c in foldr seq (pure text) text

blobs :: Bool -> Int -> IO ()
blobs leaky n = message 50000 0 >>= \logo -> table (n `div` 200) (copy logo) >>= holding
  where
    copy logo k = if leaky then message 50000 (k `mod` 2) else pure logo

finalizers :: Bool -> Int -> IO ()
finalizers leaky n = do
  connection <- newIORef ()
  times (if leaky then n else 1) (void . mkWeakIORef connection . print)
  holding connection

handles :: Bool -> Int -> IO ()
handles leaky n = times (3 * n) (\k -> (newStablePtr $! Order k k) >>= unless leaky . freeStablePtr) >> pause

buffers :: Bool -> Int -> IO ()
buffers leaky n = times (n `div` 40) (const request) >> pause
  where
    request = mallocBytes 40000 >>= \buffer -> fillBytes buffer 1 40000 >> unless leaky (free buffer)

prices :: Map.Map Int Order
prices = Map.fromList [(k, Order k k) | k <- [1 .. 100000]]
{-# NOINLINE prices #-}

squares :: Array Int Integer
squares = listArray (0, 300000) [k * k | k <- [0 ..]]
{-# NOINLINE squares #-}

data Tree = Leaf | Branch !Tree !Int !Tree

balanced :: Tree
balanced = between 1 200000
  where
    between low high
      | low > high = Leaf
      | otherwise = let k = (low + high) `div` 2 in Branch (between low (k - 1)) k (between (k + 1) high)
{-# NOINLINE balanced #-}

-- | This and the next five are healthy, and resemble a leak. Top-level tables:
tables :: Bool -> Int -> IO ()
tables _ n = forM_ [n, n + 1] (\k -> consult k >> pause)
  where
    consult k = evaluate (Map.lookup k prices) >> evaluate (squares ! k) >> evaluate balanced >>= use

document :: Int -> IO Bytes.ByteString
document n = evaluate (Bytes.pack (unwords [show (k * k) | k <- [100000 .. 100000 + 8 * n]]))

data Entry = Entry !Int !Int {-# UNPACK #-} !Bytes.ByteString {-# UNPACK #-} !Text.Text

-- | Unpacked slices cover their buffers, and one boxed slice is small.
index :: Bool -> Int -> IO ()
index _ n = do
  bytes <- document n
  let entries = zipWith3 (Entry 3) [1 ..] (pieces bytes) (Text.chunksOf 1200 (Text.pack (Bytes.unpack bytes)))
      pieces rest = if Bytes.null rest then [] else Bytes.take 1200 rest : pieces (Bytes.drop 1200 rest)
  title <- evaluate (Bytes.take 10 bytes)
  mapM_ evaluate entries >> holding (title, entries)

-- | The slices so far are few, but the rest of the input is still to be read.
parsing :: Bool -> Int -> IO ()
parsing _ n = document n >>= go []
  where
    go found rest = unless (Bytes.null rest) $ do
      word <- evaluate (Bytes.take 11 rest)
      when (length found == 10) (holding found)
      go (word : found) (Bytes.drop 12 rest)

data Image = Image !Int !Int {-# UNPACK #-} !(ForeignPtr Word8) !Int !Int {-# UNPACK #-} !(UArray Int Int32)

-- | The numbers beside these buffers are no offsets or lengths.
images :: Bool -> Int -> IO ()
images _ n = table (n `div` 400) image >>= holding
  where
    image k = do
      pixels <- mallocPlainForeignPtrBytes (3 * 200 * 100)
      withForeignPtr pixels (\bytes -> fillBytes bytes (fromIntegral k) (3 * 200 * 100))
      pure $! Image 2 k pixels 200 100 (listArray (0, 10000) [fromIntegral k ..])

pool :: Bool -> Int -> IO ()
pool _ n = do
  jobs <- newEmptyMVar
  times 600 (\_ -> void (spawn (forever (join (takeMVar jobs)))))
  orders (6 * n) 1 >>= \book -> holding (jobs, book)

-- | They are equal so far, but cannot be shared.
boards :: Bool -> Int -> IO ()
boards _ n = table 300 (\_ -> newArray (0, n `div` 20) (-1) :: IO (IOUArray Int Int)) >>= holding

everything :: Bool -> Int -> IO ()
everything _ n = do
  hits <- newIORef 0
  events <- newChan
  times (3 * n) (\k -> modifyIORef hits (+ k) >> (writeChan events $! Order k k))
  kept <- table (n `div` 80) (message 16000 >=> evaluate . Bytes.take 16)
  times (n `div` 40) (\_ -> mallocBytes 60000 >>= \buffer -> fillBytes buffer 1 60000)
  workers True n >> use hits >> use events >> use kept

-- | Among thousands of waiting threads, one of the youngest has a deep stack, and another a lazy counter.
crowded :: Bool -> Int -> IO ()
crowded _ n = do
  reply <- newEmptyMVar :: IO (MVar ())
  let deep k = if k == 0 then 0 <$ takeMVar reply else deep (k - 1) >>= \rest -> pure $! rest * 3 + k
      count hits = times (10 * n) (\k -> modifyIORef hits (+ k)) >> takeMVar reply >> use hits
  times (n `div` 8) (\_ -> void (spawn (takeMVar reply >> say "served")))
  mapM_ spawn [deep (20 * n) >>= use, newIORef 0 >>= count]
  holding reply

-- | Lets go of a large table, which is collected only after the first line.
dropping :: Bool -> Int -> IO ()
dropping _ n = do
  orders (12 * n) 1 >>= \book -> performMajorGC >> use book
  say "ready" >> void getLine >> replicateM_ 4 performMajorGC >> pause

-- | Is large for a second in the middle of its life, and needs no input.
swelling :: Bool -> Int -> IO ()
swelling _ n = do
  hits <- newIORef 0
  times (5 * n) (\k -> modifyIORef hits (+ k))
  threadDelay 1000000 >> writeIORef hits 0 >> use hits >> performMajorGC
  say "ready" >> threadDelay 300000

-- | Adds orders for each line that it gets, beside statistics that stay as they are.
growing :: Bool -> Int -> IO ()
growing _ n = do
  fixed <- table (2 * n) (\k -> pure $! Stats k k)
  open <- newIORef Map.empty
  times 1000 $ \batch -> do
    times 10000 (\k -> modifyIORef' open (Map.insert (batch * 10000 + k) (Order batch k)))
    pause >> use open >> use fixed

-- | After a line, its table is the same, but lies behind a pending update.
wrapping :: Bool -> Int -> IO ()
wrapping _ n = do
  book <- orders n 1 >>= newIORef
  pause >> atomicModifyIORef book (\old -> (Map.delete n old, ())) >> holding book

-- | Grows in step with the clock, however busy the machine is.
ticking :: Bool -> Int -> IO ()
ticking _ n = do
  fixed <- table (n `div` 4) (\k -> pure $! Stats k k)
  open <- newIORef Map.empty
  start <- getMonotonicTime
  say "ready"
  forever $ do
    due <- round . (* 4000) . subtract start <$> getMonotonicTime
    had <- Map.size <$> readIORef open
    forM_ [had + 1 .. due] (\k -> modifyIORef' open (Map.insert k $! Order k k))
    threadDelay 5000 >> use fixed >> use open
