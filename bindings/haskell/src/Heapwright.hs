{-# LANGUAGE DataKinds #-}
{-# LANGUAGE KindSignatures #-}
{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE RankNTypes #-}
{-# OPTIONS_GHC -Wno-unticked-promoted-constructors #-}

-- | Questions about a program's own values. None evaluates anything, and none needs an instance.
--
-- Each is one unsafe foreign call: other threads run on, but a garbage collection waits for it. What code refers
-- to, and what threads and weak pointers hold, is no part of a value. Failures are 'HeapwrightError's.
module Heapwright
  ( -- * Values
    inspect, render, Bounds (..), defaultBounds
    -- * Sizes
  , sizeOf, census, Entry (..)
    -- * Thunks
  , thunksIn, Thunk (..), Step (..)
    -- * Raw objects
  , closure, closureOf, Closure (..), Field (..), children, Box, box, boxUnlifted, same
    -- * The whole program
  , snapshotSelf, HeapwrightError (..)
  ) where

import Control.Exception (throwIO)
import Data.Array (listArray, (!))
import Data.ByteString (ByteString, packCStringLen)
import Data.Word (Word64)
import Foreign.C.String (CString)
import Foreign.Ptr (wordPtrToPtr)
import Foreign.StablePtr (StablePtr, castPtrToStablePtr, deRefStablePtr, freeStablePtr)
import GHC.Exts
import qualified GHC.Foreign
import GHC.IO.Encoding (getFileSystemEncoding, mkTextEncoding)
import System.IO (hGetEncoding, stdout)

import Heapwright.Call

type Question = StablePtr Box -> Ptr Reply -> IO ()

foreign import ccall unsafe "heapwright_inspect" askText :: Int -> Int -> Int -> Question
foreign import ccall unsafe "heapwright_closure" askClosure :: Question
foreign import ccall unsafe "heapwright_same" askSame :: StablePtr Box -> StablePtr Box -> IO Bool
foreign import ccall unsafe "heapwright_size" askSize :: Question
foreign import ccall unsafe "heapwright_census" askCensus :: Question
foreign import ccall unsafe "heapwright_thunks" askThunks :: Question
foreign import ccall safe "heapwright_save" save :: CString -> Ptr Reply -> IO ()

firstRow :: [Row] -> IO Row
firstRow (row : _) = pure row
firstRow [] = throwIO (HeapwrightError "no object can be read there")

pointer :: Word64 -> Ptr a
pointer = wordPtrToPtr . fromIntegral

-- | How much of a value to show. For each, 0 is no bound.
data Bounds = Bounds
  { maxDepth :: Int -- ^ levels
  , maxWidth :: Int -- ^ elements of each collection; a string gets ten times as many characters
  , maxParts :: Int -- ^ in all
  } deriving (Eq, Show)

defaultBounds :: Bounds
defaultBounds = Bounds {maxDepth = 12, maxWidth = 20, maxParts = 1000}

-- | Prints a value with its thunks and its sharing.
inspect :: a -> IO ()
inspect value = do
  text <- render defaultBounds value
  -- An ellipsis must not be an error in an ASCII locale.
  lenient <- hGetEncoding stdout >>= mkTextEncoding . (++ "//TRANSLIT") . maybe "ASCII" (takeWhile (/= '/') . show)
  GHC.Foreign.withCStringLen lenient text (GHC.Foreign.peekCStringLen lenient) >>= putStrLn

-- | The text that 'inspect' prints.
render :: Bounds -> a -> IO String
render (Bounds depth width parts) value =
  callOn (askText depth width parts) (box value) $ fmap (\(Row _ _ _ text _) -> text) . firstRow

-- | The bytes of the heap objects in a value, each counted once. Static objects count for nothing.
sizeOf :: a -> IO Int
sizeOf value = callOn askSize (box value) $ fmap (\(Row bytes _ _ _ _) -> fromIntegral bytes) . firstRow

data Entry = Entry {entryName :: String, entryObjects :: Int, entryBytes :: Int} deriving (Eq, Show)

-- | The same bytes as 'sizeOf', by constructor, the largest first.
census :: a -> IO [Entry]
census value = callOn askCensus (box value) $ \rows ->
  pure [Entry name (fromIntegral objects) (fromIntegral bytes) | Row objects bytes _ name _ <- rows]

data Thunk = Thunk
  { thunkName :: String
  , thunkPath :: [Step] -- ^ a shortest one, from the value; empty if the thunk is the value
  } deriving (Eq, Show)

-- | Through the same field of one or more objects of one kind, such as along a list.
data Step = Step
  { stepHolder :: String
  , stepField :: Int -- ^ counting pointers, from 0
  , stepRepeat :: Int
  } deriving (Eq, Show)

-- | The thunks in a value, the nearest first, leaving out those that only other thunks hold.
thunksIn :: a -> IO [Thunk]
thunksIn value = callOn askThunks (box value) $ \rows -> do
  let (hops, thunks) = span (\(Row _ times _ _ _) -> times > 0) rows
      backwards = listArray (0, fromIntegral (length hops)) ([] : map extend hops)
      extend (Row before times field holder _) =
        Step holder (fromIntegral field) (fromIntegral times) : backwards ! before
  pure [Thunk name (reverse (backwards ! final)) | Row final _ _ name _ <- thunks]

box :: a -> Box
box = OfLifted

-- | For an @Array#@, a @MutVar#@ and the like.
boxUnlifted :: forall (a :: TYPE UnliftedRep). a -> Box
boxUnlifted = OfUnlifted

-- | Whether two boxes hold one object. An evaluated thunk is the object that it gave.
same :: Box -> Box -> IO Bool
same left right = withBox left (withBox right . askSame)

data Closure = Closure
  { closureName :: String
  , closureType :: String -- ^ such as @CONSTR_2_0@
  , closureBytes :: Int
  , closureFields :: [(String, Field)] -- ^ named as in the runtime's headers; none for a thread or a weak pointer
  } deriving (Show)

data Field = Word Word64 | Child Box | Text String | Bytes ByteString | Record [(String, Field)] | List [Field]
  deriving (Show)

-- | One object as it lies in memory, even if it is an indirection.
closure :: a -> IO Closure
closure = closureOf . box

closureOf :: Box -> IO Closure
closureOf value = callOn askClosure value $ \rows -> do
  Row bytes _ _ name kind <- firstRow rows
  Closure name kind (fromIntegral bytes) . fst <$> group (drop 1 rows)

-- | The fields up to the end of a group, and the rows after it. The numbers are those of @hw_datum_kind@.
group :: [Row] -> IO ([(String, Field)], [Row])
group [] = pure ([], [])
group (Row kind number extra name text : rest) = case kind of
  2 -> adopt (castPtrToStablePtr (pointer extra)) >>= next rest . Child
  3 -> next rest (Text text)
  4 -> packCStringLen (pointer extra, fromIntegral number) >>= next rest . Bytes
  5 -> group rest >>= \(fields, after) -> next after (Record fields)
  6 -> group rest >>= \(fields, after) -> next after (List (map snd fields))
  7 -> pure ([], rest)
  _ -> next rest (Word number)
  where
    next rows field = group rows >>= \(fields, after) -> pure ((name, field) : fields, after)
    adopt :: StablePtr Any -> IO Box
    adopt held = deRefStablePtr held >>= \child -> OfLifted child <$ freeStablePtr held

-- | What an object points to, in the order of its fields.
children :: Closure -> [Box]
children = within . Record . closureFields
  where
    within = \case
      Child child -> [child]
      Record fields -> concatMap (within . snd) fields
      List fields -> concatMap within fields
      _ -> []

-- | Saves the whole program, as @heapwright snapshot@ would. Other threads stop as for a garbage collection, while
-- the program forks. The child writes the file, and only the calling thread waits for it.
snapshotSelf :: FilePath -> IO ()
snapshotSelf path = do
  encoding <- getFileSystemEncoding
  GHC.Foreign.withCString encoding path $ \name -> call (save name) (const (pure ()))
