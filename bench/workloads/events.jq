# Builds events, round-trips them through JSON text, then groups and reshapes them.
# usage: jq -nr --argjson scale SCALE -f events.jq

def event:
  (. * 48271 % 1000003) as $seed
  | {id: ., user: "user\($seed % 997)", amount: ($seed % 500),
     tags: [range(1 + $seed % 5) | "tag\(($seed + . * 7) % 61)"],
     source: {path: "/shop/\($seed % 13)/item/\($seed % 211)", retries: ($seed % 3)}};

def summary:
  {user: .[0].user, total: (map(.amount) | add), tags: (map(.tags[]) | unique | join(",")),
   shops: (map(.source.path | split("/")[2]) | unique),
   last: (max_by(.id) | with_entries(.key |= "last_" + .))};

[range(130 * $scale) | event | tojson | fromjson | .source.retries += 1]
| group_by(.user)
| map(summary)
| sort_by(.total, .user)
| reduce (.[] | .total, (tojson | length)) as $number (0; (. * 31 + $number) % 1000003)
| "checksum \(.)"
