-- | @Sleeper epoll_wait|write safe|unsafe@ makes one call after a line on stdin, and prints its result.
module Main (main) where

import Support
import System.Environment (getArgs)

foreign import ccall safe "wait_for_input" safeWait :: IO Int

foreign import ccall unsafe "wait_for_input" unsafeWait :: IO Int

foreign import ccall safe "write_megabyte" safeWrite :: IO Int

foreign import ccall unsafe "write_megabyte" unsafeWrite :: IO Int

data Marker = End | Held !Marker

main :: IO ()
main = do
  arguments <- getArgs
  held <- chain markerLength End Held
  _ <- getLine
  result <- case arguments of
    ["epoll_wait", "safe"] -> safeWait
    ["epoll_wait", "unsafe"] -> unsafeWait
    ["write", "safe"] -> safeWrite
    _ -> unsafeWrite
  say (show result)
  use held
