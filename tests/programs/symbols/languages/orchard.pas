{ SPDX-License-Identifier: GPL-2.0-only }
{ Spends its time in a method. }
program Orchard;
{$mode objfpc}
type
  TTree = class
    Crop: QWord;
    procedure Harvest(Turns: LongInt);
  end;

procedure TTree.Harvest(Turns: LongInt);
var
  Turn: LongInt;
begin
  for Turn := 1 to Turns do
    Crop := Crop * Crop + 1;
end;

begin
  TTree.Create.Harvest(100000000);
end.
