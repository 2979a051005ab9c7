{-# OPTIONS_GHC -fno-cse -fno-full-laziness #-}

-- | Works without end below frames that hold a marker, beside an OS thread whose registers point above them.
module Main (main) where

import Control.Concurrent (forkOn, threadDelay)
import Control.Monad (forever)
import Support

foreign import ccall unsafe "expose" expose :: IO ()

data Marker = End | Cell !Marker

descend :: Int -> IO ()
descend 0 = say "ready" >> await (null <$> chain markerLength [] (() :))
descend depth = chain 1 End Cell >>= \cell -> descend (depth - 1) >> use cell
{-# NOINLINE descend #-}

main :: IO ()
main = forkOn 0 (expose >> descend markerLength) >> forever (threadDelay 1000000000)
