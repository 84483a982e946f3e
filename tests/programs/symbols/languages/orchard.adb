--  SPDX-License-Identifier: GPL-2.0-only
--  Spends its time in an inlined procedure, below a function in C that looks like Ada.
procedure Orchard is
   type Fruit is mod 2**64;
   type Callback is access procedure with Convention => C;
   procedure Run (Work : Callback) with Import, Convention => C, External_Name => "uv__run";
   Crop : Fruit := 3 with Volatile;

   procedure Pick with Inline_Always;
   procedure Pick is
   begin
      for Turn in 1 .. 100_000_000 loop
         Crop := Crop * Crop + 1;
      end loop;
   end Pick;

   procedure Harvest with Convention => C;
   procedure Harvest is
   begin
      Pick;
   end Harvest;
begin
   Run (Harvest'Unrestricted_Access);
end Orchard;
