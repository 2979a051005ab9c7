{-# LANGUAGE BangPatterns, CPP, MagicHash, TupleSections, UnboxedTuples #-}
{-# OPTIONS_GHC -fno-cse -fno-full-laziness #-}

-- | @Relay ROUTE...@ starts a thread for each route, which sends the only reference to a marker through
-- some part of the runtime, again and again. Another marker waits at the bottom of that thread's stack.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Foreign hiding (void)
import Foreign.C.Types (CInt (..))
import GHC.Conc
import GHC.Exts
import GHC.IO (IO (..))
import Support
import System.Environment (getArgs)
import System.IO.Unsafe (unsafeInterleaveIO)
import System.Mem (performMajorGC, performMinorGC)
import System.Mem.StableName (makeStableName)
import System.Mem.Weak (deRefWeak, finalize, mkWeak)

foreign import ccall safe "abs" safeCall :: CInt -> IO CInt
foreign import ccall "wrapper" wrap :: IO () -> IO (FunPtr (IO ()))
foreign import ccall safe "dynamic" callBack :: FunPtr (IO ()) -> IO ()
foreign import ccall safe "hs_try_putmvar" tryPut :: CInt -> StablePtr PrimMVar -> IO ()

data Marker = End | Carried !Marker | Waiting !Marker

newtype Parcel = Parcel Marker

instance Show Parcel where show _ = "parcel"

instance Exception Parcel

type Route = Marker -> IO Marker

opaque :: a -> IO a
opaque = evaluate . lazy
{-# NOINLINE opaque #-}

-- | Takes a route under so many frames.
under :: Int -> Route -> Route
under 0 route marker = route marker
under depth route marker = under (depth - 1) route marker >>= opaque
{-# NOINLINE under #-}

-- | The same, with a thunk under evaluation for each frame.
underThunks :: Int -> Route -> Route
underThunks 0 route marker = route marker
underThunks depth route marker = do
  box <- newMVar marker
  unsafeInterleaveIO (takeMVar box >>= underThunks (depth - 1) route) >>= opaque

-- | Leaves the marker to something that will give it back later.
via :: (IO () -> IO a) -> Route
via start marker = newEmptyMVar >>= \back -> start (putMVar back marker) >> takeMVar back

caught :: IO Marker -> IO Marker
caught action = action `catch` \(Parcel marker) -> pure marker

thrownAt :: (IO () -> IO ThreadId) -> IO () -> Route
thrownAt fork wait marker = do
  started <- newEmptyMVar
  back <- newEmptyMVar
  victim <- fork $ caught (under 300 (\_ -> putMVar started () >> forever wait) End) >>= putMVar back
  takeMVar started
  throwTo victim (Parcel marker)
  takeMVar back

-- | Interrupts a thunk, whose stack goes to the heap, and then resumes it.
frozen :: Route
frozen marker = do
  box <- newMVar marker
  let interrupt it = myThreadId >>= (`throwTo` Parcel End) >> pure it
  thunk <- unsafeInterleaveIO (takeMVar box >>= under 300 interrupt)
  _ <- caught (opaque thunk)
  opaque thunk

transacted :: Route
transacted marker = do
  from <- newTVarIO marker
  to <- newTVarIO End
  let shift a b = readTVar a >>= \it -> case it of End -> retry; _ -> writeTVar a End >> writeTVar b it
  replicateM_ 2 $ atomically (shift from to `orElse` shift to from)
  readTVarIO from

elsewhere :: IO () -> IO ThreadId
elsewhere action = myThreadId >>= threadCapability >>= \(here, _) -> forkOn (here + 1) action

calledBack :: IO () -> IO ()
calledBack action = bracket (wrap action) freeHaskellFunPtr callBack

woken :: Route
woken marker = do
  signal <- newEmptyMVar
  via (\back -> forkIO (takeMVar signal >> back) >> newStablePtrPrimMVar signal >>= tryPut (-1)) marker

-- | Copies a long list to a compact region, while that list alone holds the marker's last holder.
compacted :: Route
compacted marker = do
  let list = [1 .. 300 :: Int]
  IO $ \s -> case compactNew# 4096## s of
    (# s1, region #) -> case compactAddWithSharing# region (list, list) s1 of (# s2, _ #) -> (# s2, marker #)

-- | Two threads need one thunk, so that one may wait for the other.
contended :: Route
contended marker = do
  box <- newMVar marker
  thunk <- unsafeInterleaveIO (yield >> takeMVar box)
  _ <- elsewhere (void (opaque thunk))
  thunk `par` yield
  opaque thunk

-- | The key is opaque, so that it is not unboxed.
weakly :: Route
weakly marker = do
  key <- newIORef () >>= opaque
  weak <- mkWeak key marker Nothing
  performMinorGC
  Just back <- deRefWeak weak
  back <$ use key

deadlocked :: Route
deadlocked marker = do
  -- The first collection may come before this thread has blocked.
  collector <- forkIO (forever (performMajorGC >> yield))
  (newEmptyMVar >>= takeMVar) `catch` \BlockedIndefinitelyOnMVar -> marker <$ killThread collector

swapped :: Route
swapped marker = do
  cell <- newIORef marker
  replicateM_ 2 (atomicModifyIORef' cell (,()))
  readIORef cell

-- | Leaves the marker in the middle of an array that is dead once it has been copied.
copied :: Int -> Route
copied size@(I# count) marker = IO $ \s -> case newArray# count End s of
  (# s1, old #) -> case cloneMutableArray# old 0# count (writeArray# old middle marker s1) of
    (# s2, new #) -> readArray# new middle s2
  where
    !(I# middle) = size `div` 2
{-# NOINLINE copied #-}

-- | Captures the frames that hold the marker, and puts them back.
continued :: Route
#if __GLASGOW_HASKELL__ >= 906
continued marker = IO $ \s -> case newPromptTag# s of
  (# s1, tag #) ->
    let capture = IO (control0# tag (\resume -> resume (# ,() #)))
        IO body = under 200 (\it -> capture >> opaque it) marker
     in prompt# tag body s1
#else
continued = opaque
#endif

routes :: [(String, Route)]
routes =
  [ ("recursion", under 1000 opaque),
    ("thunks", underThunks 100 (\it -> yield >> pure it)),
    ("throw", caught . under 1000 (throwIO . Parcel)),
    ("throw-in-thunks", caught . underThunks 100 (throwIO . Parcel)),
    ("throw-to", thrownAt forkIO yield),
    ("throw-across", thrownAt elsewhere (threadDelay 1000000)),
    ("freeze", frozen),
    ("stm", transacted),
    ("fork", via forkIO),
    ("fork-across", via elsewhere),
    ("fork-os", via forkOS),
    ("yield", \it -> yield >> opaque it),
    ("safe-call", \it -> safeCall 1 >> opaque it),
    ("callback", via calledBack),
    ("try-put", woken),
    ("deadlock", deadlocked),
    ("finalize", via (\back -> newIORef () >>= \key -> mkWeak key () (Just back) >>= finalize >> use key)),
    ("weak", weakly),
    ("stable", newStablePtr >=> \it -> deRefStablePtr it <* freeStablePtr it >>= \m -> m <$ makeStableName m),
    ("compact", compacted),
    ("copy", copied 200),
    ("copy-large", copied 300000),
    ("continue", continued),
    ("contend", contended),
    ("swap", swapped)
  ]

main :: IO ()
main = do
  Just chosen <- mapM (`lookup` routes) <$> getArgs
  myThreadId >>= hold
  forM_ (zip [0 ..] chosen) $ \(capability, route) -> do
    started <- newEmptyMVar
    _ <- forkOn capability $ do
      waiting <- chain markerLength End Waiting
      carried <- chain markerLength End Carried
      putMVar started ()
      let relay !marker = route marker >>= \back -> yield >> relay back
      relay carried `finally` use waiting
    takeMVar started
  say "ready"
  forever (getLine >> say "ok")
