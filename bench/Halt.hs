-- | A compiler plugin that halts GHC between desugaring a module and optimising it, to be inspected there.
module Halt (plugin) where

import Control.Exception (bracket_)
import Foreign.C (CInt (..))
import GHC.Plugins
import Support (reportAndWait)

foreign import ccall unsafe "count_every_collection" countEveryCollection :: CInt -> IO ()

plugin :: Plugin
plugin = defaultPlugin {installCoreToDos = \_ passes -> pure (CoreDoPluginPass "halt" halt : passes)}
  where
    halt guts = guts <$ liftIO (reportAndWait (bracket_ (countEveryCollection 1) (countEveryCollection 0)) (pure ()))
