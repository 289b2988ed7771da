-- For the -script option of Prometheus's Redis exporter, which passes over the fields of INFO that
-- Redis lacks. Each becomes redis_script_values{key="FIELD"}.
local wanted = { "^aof_unsynced_", "^aof_syncs$", "_sync_usec$", "^aof_history_", "^last_load_", "_torn_bytes$" }
local values = {}
for field, number in redis.call("INFO", "persistence"):gmatch("([%w_]+):(%-?%d+)\r") do
  for _, pattern in ipairs(wanted) do
    if field:find(pattern) then
      table.insert(values, field)
      table.insert(values, number)
      break
    end
  end
end
return values
