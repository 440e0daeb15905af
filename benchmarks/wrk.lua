-- Posts the file named by the first argument, and ends with the totals as one line of JSON.

local threads = {}
refused = 0 -- Global, so that done() can read each thread's count.

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  wrk.method = "POST"
  wrk.body = file:read("*a")
  file:close()
end

-- wrk's own count of bad statuses starts at 400.
function response(status)
  if status ~= 200 then
    refused = refused + 1
  end
end

function done(summary, latency)
  local total = 0
  for _, thread in ipairs(threads) do
    total = total + thread:get("refused")
  end
  local errors = summary.errors
  print(string.format(
    '{"requests": %d, "us": %d, "p50_us": %d, "p99_us": %d, "refused": %d, "socket_errors": %d}',
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), total,
    errors.connect + errors.read + errors.write + errors.timeout
  ))
end
