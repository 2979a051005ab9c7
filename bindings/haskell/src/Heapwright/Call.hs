{-# LANGUAGE DataKinds #-}
{-# LANGUAGE ExistentialQuantification #-}
{-# LANGUAGE KindSignatures #-}
{-# OPTIONS_GHC -Wno-unticked-promoted-constructors #-}

-- | Calls into cbits/rows.c, and reads its rows.
module Heapwright.Call (Box (..), HeapwrightError (..), Reply, Row (..), call, callOn, withBox) where

import Control.Exception (Exception, bracket, evaluate, mask_, throwIO)
import Control.Monad (forM, unless, when)
import Data.Word (Word64)
import Foreign.C.String (CString)
import Foreign.Ptr (nullPtr, plusPtr)
import Foreign.StablePtr (StablePtr, freeStablePtr, newStablePtr)
import Foreign.Storable (peekByteOff)
import GHC.Exts
import qualified GHC.Foreign
import GHC.IO.Encoding (mkTextEncoding)

-- | Keeps any heap object alive, and never evaluates it.
data Box = forall a. OfLifted a | forall (a :: TYPE UnliftedRep). OfUnlifted a

instance Show Box where
  show _ = "<box>"

-- | The cause, and the remedy if there is one.
newtype HeapwrightError = HeapwrightError String

instance Show HeapwrightError where
  show (HeapwrightError message) = "heapwright: " ++ message

instance Exception HeapwrightError

data Reply

-- | A text that is absent is empty.
data Row = Row !Word64 !Word64 !Word64 String String

foreign import ccall unsafe "heapwright_new" newReply :: IO (Ptr Reply)
foreign import ccall unsafe "heapwright_release" releaseReply :: Ptr Reply -> IO ()

-- | What the rows point to lasts until the second action ends. Nothing interrupts it, since it may have stable
-- pointers to free.
call :: (Ptr Reply -> IO ()) -> ([Row] -> IO r) -> IO r
call ask use = bracket allocate releaseReply $ \reply -> mask_ $ do
  ask reply
  encoding <- mkTextEncoding "UTF-8//IGNORE"
  let text :: CString -> IO String
      text at = if at == nullPtr then pure "" else GHC.Foreign.peekCString encoding at
      row at = Row <$> peekByteOff at 0 <*> peekByteOff at 8 <*> peekByteOff at 16
        <*> (peekByteOff at 24 >>= text) <*> (peekByteOff at 32 >>= text)
  failure <- peekByteOff reply 0 >>= text
  unless (null failure) $ throwIO (HeapwrightError failure)
  count <- peekByteOff reply 8
  rows <- peekByteOff reply 16
  forM [0 .. count - 1] (\index -> row (rows `plusPtr` (40 * index))) >>= use
  where
    allocate = do
      reply <- newReply
      when (reply == nullPtr) $ throwIO (HeapwrightError "out of memory")
      pure reply

callOn :: (StablePtr Box -> Ptr Reply -> IO ()) -> Box -> ([Row] -> IO r) -> IO r
callOn ask value use = withBox value $ \held -> call (ask held) use

withBox :: Box -> (StablePtr Box -> IO r) -> IO r
withBox value = bracket (evaluate value >>= newStablePtr) freeStablePtr
