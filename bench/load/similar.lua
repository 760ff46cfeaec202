-- Items like a uniformly random item.
-- wrk -s bench/load/similar.lua http://127.0.0.1:8000 -- item_ids.txt

local scenario = dofile(debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "scenario.lua")

scenario("/similar", function(random_id)
  return '"item_ids":[' .. random_id() .. "]"
end)
