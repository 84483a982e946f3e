# SPDX-License-Identifier: GPL-2.0-only
# Spends its time in a method.
class Tree
  def harvest(crop : UInt64)
    100_000_000.times { crop = crop &* crop &+ 1 }
    crop
  end
end

puts Tree.new.harvest(3_u64)
