{-# LANGUAGE CPP #-}
{-# LANGUAGE MagicHash #-}
{-# LANGUAGE UnboxedTuples #-}
{-# OPTIONS_GHC -fno-cse -fno-full-laziness #-}

-- | A marker behind every type of closure, frame and root. The program stops itself three times:
-- after a major collection; after dropping the Doomed markers; and after making a spark.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Foreign hiding (void)
import GHC.Compact (compact)
import GHC.Conc
import GHC.Exts
import GHC.IO (IO (..), unIO)
import Support
import System.IO.Unsafe (unsafePerformIO)
import System.Mem.StableName (makeStableName)
import System.Mem.Weak (mkWeak, mkWeakPair)

foreign import ccall safe "collect_and_stop" collectAndStop :: IO ()

foreign import ccall safe "report_and_stop" stop :: IO ()

-- An unsafe call keeps the capability, so nothing can run the spark.
foreign import ccall unsafe "report_and_stop" stopHoldingCapability :: IO ()

data Marker
  = End
  | Key !Marker
  | OnStack !Marker
  | UnderDeepStack !Marker
  | InBigFrame !Marker
  | InCatchFrame !Marker
  | InSleepingThread !Marker
  | InThrownException !Marker
  | InNestedLog !Marker
  | UnderBlackhole !Marker
  | InCaf !Marker
  | BehindStaticData !Marker
  | ByStablePointer !Marker
  | ByManyStablePointers !Marker
  | InWeakValue !Marker
  | InChainedWeakValue !Marker
  | InFinalizer !Marker
  | InStaticKey !Marker
  | UnderStaticKey !Marker
  | BehindStaticKey !Marker
  | InThunk !Marker
  | InSelector !Marker
  | InFunction !Marker
  | InPap !Marker
  | InBigPap !Marker
  | InApStack !Marker
  | InBco !Marker
  | InContinuation !Marker
  | InMVar !Marker
  | InTVar !Marker
  | InIORef !Marker
  | InArray !Marker
  | InFrozenArray !Marker
  | InSmallArray !Marker
  | InCompact !Marker
  | DoomedValue !Marker
  | DoomedCaf !Marker
  | DoomedWeakValue !Marker
  | DoomedStablePointer !Marker
  | DoomedThread !Marker
  | DeadCaf !Marker
  | DeadGarbage !Marker
  | DeadWrite !Marker
  | YoungInOldCell !Marker
  | YoungWeakValue !Marker
  | InSpark !Marker

instance Show Marker where show _ = "marker"

instance Exception Marker

marker :: (Marker -> Marker) -> IO Marker
marker = chain markerLength End

-- | Blocks for good. The stable pointer keeps the runtime from calling that a deadlock.
block :: IO ()
block = newEmptyMVar >>= \gate -> hold gate >> takeMVar gate
{-# NOINLINE block #-}

-- More slots than a one-word bitmap describes.
#define EIGHT(p) p/**/0 p/**/1 p/**/2 p/**/3 p/**/4 p/**/5 p/**/6 p/**/7
#define MANY EIGHT(a) EIGHT(b) EIGHT(c) EIGHT(d) EIGHT(e) EIGHT(f) EIGHT(g) EIGHT(h)
#define TIMES8(x) x x x x x x x x
#define TIMES64(x) TIMES8(x) TIMES8(x) TIMES8(x) TIMES8(x) TIMES8(x) TIMES8(x) TIMES8(x) TIMES8(x)

data Wide = Wide TIMES64(Marker) Int# Marker

waitWide MANY number held _ = block >> use (Wide MANY number held)
{-# NOINLINE waitWide #-}

mixed :: Int# -> Double# -> Marker -> Int# -> Marker -> Marker -> IO ()
mixed a b c d e f = use (I# a, D# b, c, I# d, e, f)
{-# NOINLINE mixed #-}

-- | Hides a value from the optimiser, so that thunks and partial applications are really built.
opaque :: a -> a
opaque value = value
{-# NOINLINE opaque #-}

descend :: Int -> IO ()
descend 0 = block
descend depth = descend (depth - 1) >> use depth

threads :: IO ()
threads = do
  let holding cell wait = void . spawn $ marker cell >>= \held -> wait >> use held
  holding OnStack block
  holding UnderDeepStack (descend 50000)
  holding InSleepingThread (threadDelay 3000000000)
  _ <- spawn $ marker InBigFrame >>= \held -> opaque waitWide TIMES64(End) 0x4200000000# held ()
  _ <- spawn $ marker InCatchFrame >>= \held -> block `catch` \(SomeException _) -> use held
  deaf <- spawn (uninterruptibleMask_ block)
  void . spawn $ marker InThrownException >>= throwTo deaf

transactions :: IO ()
transactions = do
  variables <- replicateM 40 (newTVarIO End) -- more than one chunk of log
  hold variables
  let write cell = do
        held <- unsafeIOToSTM (marker cell)
        writeTVar (last variables) held
        mapM_ readTVar variables
      nested = (write InNestedLog >> unsafeIOToSTM block) `catchSTM` \(SomeException _) -> retry
  -- On retry, wait queue entries take the place of the written values.
  _ <- spawn (atomically (write DeadWrite >> retry))
  void (spawn (atomically (nested `orElse` pure ())))

-- | A thunk that blocks half way, with a marker on the stack.
stalling :: (Marker -> Marker) -> IO (IORef ())
stalling cell = newIORef (unsafePerformIO (marker cell >>= \held -> block >> use held))
{-# NOINLINE stalling #-}

evaluations :: IO ()
evaluations = do
  let enter thunk = spawn (readIORef thunk >>= evaluate)
  contended <- stalling UnderBlackhole
  replicateM_ 3 (enter contended)
  interrupted <- stalling InApStack
  enter interrupted >>= killThread
  hold (contended, interrupted)

closures :: IO ()
closures = do
  marker InThunk >>= \held -> hold (opaque held)
  marker InSelector >>= \held -> opaque (hold . fst) (opaque (held, held))
  marker InFunction >>= \held -> evaluate (opaque (\other -> use (held, other))) >>= hold
  marker InPap >>= \held -> evaluate (opaque mixed 0x4200000000# 1.0## held 7#) >>= hold
  marker InBigPap >>= \held -> evaluate (opaque waitWide TIMES64(End) 0x4200000000# held) >>= hold
  marker InBco >>= bytecode
  continuation

-- | An AP of a BCO, as the interpreter makes them. It is never run.
bytecode :: Marker -> IO ()
bytecode held = IO $ \s0 -> case newByteArray# 16# s0 of
  (# s1, buffer #) -> case unsafeFreezeByteArray# buffer (setByteArray# buffer 0# 16# 0# s1) of
    (# s2, zeros #) -> case newArray# 1# held s2 of
      (# s3, slots #) -> case unsafeFreezeArray# slots s3 of
        (# s4, pointers #) -> case newBCO# zeros zeros pointers 0# zeros s4 of
          (# s5, object #) -> case mkApUpd0# object of
            (# application #) -> unIO (hold application) s5

continuation :: IO ()
#if __GLASGOW_HASKELL__ >= 906
continuation = IO $ \s0 -> case newPromptTag# s0 of
  (# s1, tag #) ->
    let capture = IO (control0# tag (unIO . hold))
     in prompt# tag (unIO (marker InContinuation >>= \held -> capture >> use held)) s1
#else
continuation = pure ()
#endif

data Box = Array (MutableArray# RealWorld Marker) | Frozen (Array# Marker)
         | Small (SmallMutableArray# RealWorld Marker) | Bytes (MutableByteArray# RealWorld)

containers :: IO ()
containers = do
  marker InMVar >>= newMVar >>= hold
  marker InTVar >>= newTVarIO >>= hold
  marker InIORef >>= newIORef >>= hold
  marker InCompact >>= compact >>= hold
  marker InArray >>= \held -> IO $ \s0 -> case newArray# 200000# End s0 of
    (# s1, array #) -> unIO (hold (Array array)) (writeArray# array 199999# held s1)
  marker InFrozenArray >>= \held -> IO $ \s0 -> case newArray# 3# held s0 of
    (# s1, array #) -> case unsafeFreezeArray# array s1 of
      (# s2, frozen #) -> unIO (hold (Frozen frozen)) s2
  marker InSmallArray >>= \held -> IO $ \s0 -> case newSmallArray# 5# End s0 of
    (# s1, array #) -> unIO (hold (Small array)) (writeSmallArray# array 4# held s1)
  forM_ [0, 1, 13, 5000, 3000000] $ \size@(I# bytes) -> do
    IO $ \s0 -> case newByteArray# bytes s0 of (# s1, array #) -> unIO (hold (Bytes array)) s1
    mallocForeignPtrBytes size >>= \pinned -> hold (pinned :: ForeignPtr ())
  malloc >>= newForeignPtr finalizerFree >>= \foreign' -> hold (foreign' :: ForeignPtr Int)

stablePointers :: IO ()
stablePointers = do
  held <- marker ByStablePointer
  hold held
  makeStableName held >>= hold
  -- The table doubles several times, and its older copies stay behind in the C heap.
  replicateM_ markerLength $ do
    replicateM_ 20 (hold End)
    chain 1 End ByManyStablePointers >>= hold

newKey :: IO Marker
newKey = chain 1 End Key

weakPointers :: IO ()
weakPointers = do
  [first, second, third] <- replicateM 3 newKey
  hold first
  -- Whichever way the list is walked, one pass over it does not find the last value.
  _ <- mkWeak second third Nothing
  _ <- marker InChainedWeakValue >>= \held -> mkWeak third held Nothing
  _ <- mkWeak first second Nothing
  -- A static key never dies, so its weak pointer holds it, and the CAFs that it refers to.
  mapM_ evaluate (opaque [keyCaf, cafOfKey])
  _ <- marker UnderStaticKey >>= \held -> mkWeak keyCaf held Nothing
  _ <- mkWeak staticKey () Nothing
  value <- marker InWeakValue
  void $ marker InFinalizer >>= \held -> mkWeak first value (Just (use held))

liveCaf, indirectCaf, doomedCaf, deadCaf, keyCaf, cafOfKey :: Marker
liveCaf = unsafePerformIO (marker InCaf)
{-# NOINLINE liveCaf #-}
indirectCaf = unsafePerformIO (marker BehindStaticData)
{-# NOINLINE indirectCaf #-}
doomedCaf = unsafePerformIO (marker DoomedCaf)
{-# NOINLINE doomedCaf #-}
deadCaf = unsafePerformIO (marker DeadCaf)
{-# NOINLINE deadCaf #-}
keyCaf = unsafePerformIO (marker InStaticKey)
{-# NOINLINE keyCaf #-}
cafOfKey = unsafePerformIO (marker BehindStaticKey)
{-# NOINLINE cafOfKey #-}

staticKey :: Maybe Marker
staticKey = Just cafOfKey
{-# NOINLINE staticKey #-}

staticData :: [Maybe (IO ())]
staticData = [Nothing, Just (use indirectCaf >> say "never run")]
{-# NOINLINE staticData #-}

-- | Returns the action that lets go of the Doomed markers.
doomed :: IO (IO ())
doomed = do
  key <- newKey
  marker DoomedWeakValue >>= \held -> mkWeakPair key held Nothing >>= hold
  cell <- marker DoomedValue >>= \held -> newIORef (use (held, key, doomedCaf))
  hold cell
  pointer <- marker DoomedStablePointer >>= newStablePtr
  gate <- newEmptyMVar
  thread <- spawn (marker DoomedThread >>= \held -> takeMVar gate >> use held)
  pure $ do
    writeIORef cell (pure ())
    freeStablePtr pointer
    putMVar gate ()
    await ((== ThreadFinished) <$> threadStatus thread)

main :: IO ()
main = do
  mapM_ evaluate [liveCaf, indirectCaf, doomedCaf, deadCaf]
  sequence_ [threads, transactions, evaluations, closures, containers, stablePointers, weakPointers]
  letGo <- doomed
  oldCell <- newIORef End
  oldKey <- newKey
  collectAndStop

  letGo
  marker DeadGarbage >>= use
  marker YoungInOldCell >>= writeIORef oldCell
  _ <- marker YoungWeakValue >>= \held -> mkWeak oldKey held Nothing
  stop

  marker InSpark >>= \held -> IO (\s0 -> case spark# (opaque held) s0 of (# s1, _ #) -> (# s1, () #))
  stopHoldingCapability
  use liveCaf >> use staticData >> use oldCell >> use oldKey
