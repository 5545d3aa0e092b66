# Many fibers, weak references, finalizers and fork, under a steady churn. What it prints does not
# depend on when collections happen.
require "weak_ref"

class Node
  getter left : Node?, right : Node?

  def initialize(depth)
    @left, @right = Node.new(depth - 1), Node.new(depth - 1) if depth > 0
  end

  def size : Int32
    1 + (left.try(&.size) || 0) + (right.try(&.size) || 0)
  end
end

class Resource
  class_property closed = 0, closed_early = 0
  getter number : Int32

  def initialize(@number)
    @tree = Node.new(3)
  end

  def finalize
    Resource.closed += 1
    Resource.closed_early += 1 if number.even? || @tree.size != 15
  end
end

def churn(rounds)
  (1..rounds).sum { Node.new(10).size + ("x" * 50_000).size }
end

def open_resources(references)
  (0...2000).map { |number| Resource.new(number) }.each_with_object([] of Resource) do |each, kept|
    references << WeakRef.new(each)
    kept << each if each.number.even?
  end
end

child = Process.fork { LibC._exit(churn(500) == 500 * 52_047 ? 7 : 1) }
puts "fork #{child.wait.exit_code}"

# Only a suspended fiber's stack holds its tree.
results = Channel(Int32).new
500.times do |number|
  spawn do
    own = Node.new(4 + number % 3)
    12.times do
      churn(1)
      Fiber.yield
    end
    results.send(own.size)
  end
end
puts "fibers #{(1..500).sum { results.receive }}"

references = [] of WeakRef(Resource)
kept = open_resources(references)
20.times do
  churn(100)
  GC.collect if Resource.closed < 950
end
puts "finalizers #{Resource.closed >= 950} #{Resource.closed_early}"
puts "weak #{kept.all? { |each| references[each.number].value.same?(each) }} #{references.count(&.value) < 1050}"
