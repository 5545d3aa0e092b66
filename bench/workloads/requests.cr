# Fibers answer JSON requests from a table of accounts, and replace one for every eight requests.
# usage: requests SCALE
require "json"

class Account
  include JSON::Serializable
  getter name : String, tags : Array(String), balances : Hash(String, Int32)

  def initialize(number, version)
    @name = "account-#{number}"
    @tags = Array.new(4) { |tag| "tag-#{tag + version}" }
    @balances = {"open" => number, "closed" => version}
  end
end

scale = ARGV[0].to_i
accounts = Array.new(scale * 6000) { |number| Account.new(number, 0) }
sums = Channel(Int64).new
50.times do |fiber|
  spawn do
    random = Random.new(fiber)
    sum = 0_i64
    (scale * 150).times do |request|
      number = random.rand(accounts.size)
      accounts[number] = Account.new(number, request) if request % 8 == 0
      sum += JSON.parse(accounts[number].to_json)["name"].as_s.size
      Fiber.yield if request % 64 == 0
    end
    sums.send(sum)
  end
end
puts "checksum #{(1..50).sum { sums.receive }}"
