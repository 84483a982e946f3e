(* SPDX-License-Identifier: GPL-2.0-only *)
(* Spends its time in a module of the library. *)
MODULE orchard;

FROM StrLib IMPORT StrLen;

VAR
   turn, total: CARDINAL;
BEGIN
   total := 0;
   FOR turn := 1 TO 1000000 DO
      total := total + StrLen("apples and pears and plums and cherries and quinces and medlars")
   END
END orchard.
