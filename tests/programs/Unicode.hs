-- | A module, constructors and bindings whose names are not ASCII.
module Ωμέγα.Büro (main, αρχείο, λογαριασμός) where

import Control.Exception (evaluate)
import Support
import System.IO.Unsafe (unsafePerformIO)

data Maß = Έν | Größe Integer | [Maß] :⊕ Maß

λογαριασμός :: Integer -> IO Maß
λογαριασμός n = pure (Größe (n * n + 1))
{-# NOINLINE λογαριασμός #-}

αρχείο :: Maß
αρχείο = unsafePerformIO ((:⊕ Έν) <$> mapM λογαριασμός [1 .. 3000])
{-# NOINLINE αρχείο #-}

main :: IO ()
main = evaluate αρχείο >> say "ready" >> getLine >> use αρχείο
