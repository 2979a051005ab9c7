{-# LANGUAGE BangPatterns #-}

-- | Threads in known states. The first argument chooses which. Each mode says "ready" once they are there,
-- after a line of NAME=ID words that names them, and then goes on until its input ends.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.Bits (shiftR, xor)
import Data.Char (isDigit)
import Data.IORef
import Foreign.C.Types (CLong (..), CUInt (..))
import GHC.Conc hiding (threadWaitRead, withMVar)
import Support
import System.CPUTime (getCPUTime)
import System.Environment (getArgs)
import System.IO.Unsafe (unsafeInterleaveIO)
import System.Mem (performMajorGC)
import System.Posix.IO (createPipe)

foreign import ccall safe "usleep" usleep :: CUInt -> IO ()

foreign import ccall safe "doze" dozeSafely :: IO ()

foreign import ccall unsafe "doze" dozeUnsafely :: IO ()

foreign import ccall safe "churn" churnSafely :: CLong -> IO CLong

foreign import ccall unsafe "churn" churnUnsafely :: CLong -> IO CLong

data Burden = Burden !Burden | NoBurden

type Named = [(String, String)]

named :: String -> ThreadId -> IO Named
named name thread = do
  labelThread thread name
  let !number = filter isDigit (show thread)
  length number `seq` pure [(name, number)]

start :: String -> IO () -> IO Named
start name action = spawn action >>= named name

-- | An MVar that the runtime must take to be within someone's reach.
reachable :: IO (MVar a)
reachable = newEmptyMVar >>= \var -> hold var >> pure var

states :: IO Named
states = do
  [empty, unread, full, gate] <- replicateM 4 reachable
  putMVar full ()
  tvars <- replicateM 3 (newTVarIO False)
  hold tvars
  (readEnd, _) <- createPipe
  shared <- unsafeInterleaveIO (takeMVar gate)
  deaf <- spawn (uninterruptibleMask_ (takeMVar gate))
  burden <- chain 50000 NoBurden Burden
  secret <- evaluate (let text = reverse "terces" in length text `seq` text)
  fmap concat . sequence $
    [ start "taker" (takeMVar empty >> use burden),
      start "reader" (readMVar unread >> say secret),
      start "putter" (putMVar full ()),
      start "retrier" (atomically (mapM readTVar tvars >>= \flags -> unless (or flags) retry)),
      start "sleeper" (threadDelay 1000000000),
      start "listener" (threadWaitRead readEnd),
      start "evaluator" (evaluate shared),
      start "follower" (evaluate shared),
      named "deaf" deaf,
      start "thrower" (killThread deaf),
      if rtsSupportsBoundThreads then start "caller" dozeSafely else pure [],
      pure [("fd", show readEnd)]
    ]

descend :: IO Int -> Int -> IO Int
descend bottom 0 = bottom
descend bottom n = descend bottom (n - 1) >>= \sum' -> pure $! sum' + n
{-# NOINLINE descend #-}

ping, pong, pang :: IO Int -> Int -> IO Int
ping bottom 0 = bottom
ping bottom n = pong bottom n >>= \result -> pure $! result + 1
pong bottom n = pang bottom n >>= \result -> pure $! result * 3
pang bottom n = ping bottom (n - 1) >>= \result -> pure $! result `xor` n
{-# NOINLINE ping #-}
{-# NOINLINE pong #-}
{-# NOINLINE pang #-}

deep :: Int -> IO Named
deep depth = do
  gate <- reachable
  start "deep" (descend (ping (takeMVar gate) 1000) depth >>= print)

-- | Pairs of stacks that differ only far below their tops.
lookalikes :: IO Named
lookalikes = do
  gate <- reachable
  concat <$> forM [2000, 2000, 2001] (\depth -> start "alike" (descend (takeMVar gate) depth >>= print))

crowd :: Int -> IO Named
crowd size = do
  queue <- reachable
  forM_ [1 .. size] $ \number -> do
    thread <- forkIO (forever (takeMVar queue >>= say))
    when (number <= 3000) (labelThread thread ("worker-" ++ show number))
  start "last" (takeMVar queue >>= print)

-- | Threads that have outgrown their first chunk and come back up, each with a burden of ten.
shrunk :: Int -> IO Named
shrunk size = do
  gate <- reachable
  fmap last . replicateM size . start "last" $ do
    burden <- chain 10 NoBurden Burden
    _ <- descend (pure 0) 200
    takeMVar gate >> use burden

-- | Runs both up to the action that they are given, and then on until they block again.
together :: String -> (IO () -> IO ()) -> (IO () -> IO ()) -> IO Named
together name first second = do
  gate <- newEmptyMVar
  threads <- mapM (\action -> spawn (action (readMVar gate))) [first, second]
  putMVar gate ()
  forM_ threads (\thread -> await ((/= ThreadRunning) <$> threadStatus thread))
  concat <$> zipWithM named [name ++ "1", name ++ "2"] threads

deadlocks :: IO Named
deadlocks = do
  [left, right, own] <- replicateM 3 (newMVar (0 :: Int))
  mapM_ hold [left, right, own]
  locks <-
    together
      "lock"
      (\meet -> withMVar left (\_ -> meet >> withMVar right print))
      (\meet -> modifyMVar_ right (\n -> meet >> modifyMVar left (\m -> pure (m + 1, m + n))))
  meeting <- newIORef (pure ())
  thunks <- newIORef []
  forM_ [0, 1] $ \other -> do
    thunk <- unsafeInterleaveIO (join (readIORef meeting) >> readIORef thunks >>= evaluate . (!! other))
    modifyIORef thunks (thunk :)
  hold thunks
  let force index meet = writeIORef meeting meet >> readIORef thunks >>= \both -> evaluate (both !! index)
  fmap concat . sequence $
    [ pure locks,
      start "behind" (readMVar left >>= print),
      start "self" (withMVar own (\_ -> withMVar own print)),
      together "thunk" (force 0) (force 1)
    ]

-- | The runtime is the oracle: at the next collection it throws to just those that nothing can wake.
forgotten :: IO Named
forgotten = do
  let report name action = start name (action `catch` \(SomeException _) -> say name)
  tvar <- newTVarIO False
  gate <- reachable
  fmap concat . sequence $
    [ report "lost_mvar" (newEmptyMVar >>= takeMVar),
      report "lost_stm" (atomically (readTVar tvar >>= \flag -> unless flag retry)),
      report "patient" (takeMVar gate),
      report "sleeper" (threadDelay 1000000000)
    ]

-- | Handlers that capture an MVar, in shapes that would close a cycle if they were taken for locks.
innocent :: IO Named
innocent = do
  queue <- newChan
  hold queue
  workers <- replicateM 3 (start "worker" (forever (readChan queue >>= say)))
  let family name child = do
        gate <- reachable
        done <- newEmptyMVar
        (++) <$> child (takeMVar gate) done <*> start name (void (takeMVar done) `finally` putMVar gate ())
      finished, tried, caught :: IO () -> MVar (Either SomeException ()) -> IO Named
      finished action done = do
        thread <- forkFinally action (putMVar done)
        await ((/= ThreadRunning) <$> threadStatus thread)
        named "forked" thread
      -- As the async package's `async` and `concurrently` do.
      tried action done = start "async" (mask (\restore -> try (restore action) >>= putMVar done))
      caught action done = start "racer" ((action >>= putMVar done . Right) `catch` (putMVar done . Left))
      signalled action done = start "signaller" (action `finally` putMVar done (Right ()))
  families <- zipWithM family (map (("parent" ++) . pure) "1234") [finished, tried, caught, signalled]
  lock <- newMVar ()
  holder <- start "holder" (withMVar lock (\() -> threadDelay 1000000000))
  waiter <- start "waiter" (withMVar lock pure)
  pure (concat (holder : waiter : workers ++ families))

-- | Odd numbers stay odd.
spin :: Int -> Int
spin 0 = 0
spin n = spin (n * 3)
{-# NOINLINE spin #-}

-- | Never returns: the collection cannot start.
stall :: IO () -> IO Named
stall hog = do
  [go, gone] <- replicateM 2 newEmptyMVar
  announce =<< named "hog" =<< forkOn 1 (takeMVar go >> putMVar gone () >> hog)
  -- Not threadDelay: the timer manager may sit on the hogged capability.
  _ <- forkOn 0 (putMVar go () >> takeMVar gone >> forever (usleep 20000 >> performMajorGC))
  forever (threadDelay 1000000000)

-- | The same work under three names. Each keeps its own copy of the loop.
heavy, medium, light :: Int -> Int -> Int
heavy 0 !seed = seed
heavy n seed = heavy (n - 1) (stir seed)
medium 0 !seed = seed + 1
medium n seed = medium (n - 1) (stir seed)
light 0 !seed = seed + 2
light n seed = light (n - 1) (stir seed)
{-# NOINLINE heavy #-}
{-# NOINLINE medium #-}
{-# NOINLINE light #-}

stir :: Int -> Int
stir seed = let mixed = seed * 6364136223846793005 + 1 in mixed `xor` (mixed `shiftR` 29)
{-# INLINE stir #-}

-- | Splits its time 60/30/10, in rounds far shorter than the time between two samples.
split :: Int -> IO ()
split rounds = foldM_ once 1 [1 .. rounds]
  where
    once seed _ = evaluate (light 10000 (medium 30000 (heavy 60000 seed))) <* yield

collect :: IO ()
collect = do
  burden <- chain 300000 NoBurden Burden
  -- The loop does not allocate, so it would keep the main thread from ever reporting.
  forever (performMajorGC >> use burden >> yield)

busy :: IO () -> IO Named
busy action = do
  idle <- start "idler" (threadDelay 1000000000)
  (idle ++) <$> (forkIO action >>= named "busy")

announce :: Named -> IO ()
announce names = say (unwords [name ++ "=" ++ number | (name, number) <- names]) >> say "ready"

-- | For each line of input, collects, and says how many picoseconds of CPU time that took.
serve :: IO ()
serve = getContents >>= mapM_ (const once) . lines
  where
    once = do
      before <- getCPUTime
      performMajorGC
      after <- getCPUTime
      replicateM_ 100 yield
      say ("collected=" ++ show (after - before))

main :: IO ()
main = do
  arguments <- getArgs
  let serving mode = mode >>= announce >> serve
  case arguments of
    ["states"] -> serving states
    ["deep", depth] -> serving ((++) <$> deep (read depth) <*> lookalikes)
    ["crowd", size] -> serving (crowd (read size))
    ["shrunk", size] -> serving (shrunk (read size))
    ["deadlocks"] -> serving deadlocks
    ["forgotten"] -> serving forgotten
    ["innocent"] -> serving innocent
    ["loop"] -> serving (stall (print (spin 1)))
    ["unsafe"] -> serving (stall dozeUnsafely)
    ["split"] -> serving (busy (split maxBound))
    ["split", rounds] -> split (read rounds)
    ["paced", rounds, cells] -> do
      chain (read cells) NoBurden Burden >>= hold
      announce []
      getContents >>= mapM_ (const (split (read rounds) >> say "done")) . lines
    ["collect"] -> serving (busy collect)
    ["churn", "safe"] -> serving (busy (forever (churnSafely 1000000 >> yield)))
    ["churn", "unsafe"] -> serving (busy (forever (churnUnsafely 1000000 >> yield)))
    _ -> fail "no such mode"
