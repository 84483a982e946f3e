-- SPDX-License-Identifier: GPL-2.0-only
-- Spends its time in the worker of a function.
{-# NOINLINE harvest' #-}
harvest' :: Int -> Int -> Int
harvest' 0 crop = crop
harvest' turns crop = harvest' (turns - 1) (crop * crop + 1)

main :: IO ()
main = print (harvest' 200000000 3)
