(* SPDX-License-Identifier: GPL-2.0-only *)
(* Spends its time in an operator, below two local functions of one name. *)
let[@inline never] ( *! ) x turns =
  let y = ref x in
  for _ = 1 to turns do y := (!y * !y) + 1 done;
  !y

let[@inline never] plant x =
  let[@inline never] rec loop x n = if n = 0 then x else loop (x *! 1_000_000) (n - 1) in
  1 + loop x 50

let[@inline never] harvest' x =
  let[@inline never] rec loop x n = if n = 0 then x else loop (plant x) (n - 1) in
  1 + loop x 2

let () = print_int (harvest' 3)
