-- For wrk: adds and recalls by turns, each in a random namespace. The ids of acknowledged adds go to a file.
local said, asked, count = {}, {}, 0
local headers, namespaces, run, acknowledged

function init(arguments)
  headers = { ["Authorization"] = "Bearer " .. arguments[1], ["Content-Type"] = "application/json" }
  namespaces, run = tonumber(arguments[2]), arguments[3]
  for line in io.lines("said") do said[#said + 1] = line end
  for line in io.lines("asked") do asked[#asked + 1] = line end
  acknowledged = io.open("acknowledged", "a")
  acknowledged:setvbuf("line")
end

function request()
  count = count + 1
  local path = "/v1/namespaces/" .. math.random(0, namespaces - 1)
  if count % 2 == 0 then
    return wrk.format("POST", path .. "/recall", headers, '{"query":' .. asked[math.random(#asked)] .. "}")
  end
  local message = string.format('{"role":"user","id":"%s-%d","content":%s}', run, count, said[math.random(#said)])
  return wrk.format("POST", path .. "/messages", headers, '{"session":"s","messages":[' .. message .. "]}")
end

function response(status, _, body)
  local id = status == 200 and body:match('^{"ids":%["(.-)"')
  if id then acknowledged:write(id, "\n") end
end
