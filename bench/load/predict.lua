-- Lists for uniformly random known users.
-- wrk -s bench/load/predict.lua http://127.0.0.1:8000 -- user_ids.txt

local scenario = dofile(debug.getinfo(1, "S").source:match("^@(.-)[^/]*$") .. "scenario.lua")

scenario("/predict", function(random_id)
  return '"user_id":' .. random_id()
end)
