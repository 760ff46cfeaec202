-- Lists for new visitors, each with a history of uniformly random items.
-- wrk -s bench/load/history.lua http://127.0.0.1:8000 -- item_ids.txt

local scenario = dofile(debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "scenario.lua")

local HISTORY_LENGTH = 20

scenario("/predict", function(random_id)
  local history = {}
  for position = 1, HISTORY_LENGTH do
    history[position] = random_id()
  end
  return '"history":[' .. table.concat(history, ",") .. "]"
end)
