# Parses a web server's log into visits, and summarises each visit when it ends.
# usage: perl access_log.pl SCALE
use strict;
use warnings;

my $scale = shift or die "usage: access_log.pl SCALE\n";
my ($seed, $checksum) = (1, 0);
my %visits;

sub random {
    $seed = $seed * 48271 % 2147483647;
    return $seed % $_[0];
}

sub make_line {
    my $path = join '/', map { 'part' . random(500) } 0 .. random(4);
    my $query = join '&', map { "key$_=" . 'x' x (1 + random(60)) } 0 .. random(4);
    return sprintf 'user%d "GET /%s?%s" %d', random(50 * $scale), $path, $query, random(90000);
}

sub end_visit {
    my @requests = sort { $a->{bytes} <=> $b->{bytes} } @{ delete $visits{ $_[0] } };
    my $summary = join "\n",
      map { join ',', @{ $_->{path} }, sort keys %{ $_->{query} } } @requests;
    $checksum = ($checksum * 31 + unpack '%32C*', $summary) % 2147483647;
}

for (1 .. 600 * $scale) {
    my ($user, $path, $query, $bytes) = make_line() =~ m{^(\w+) "GET /([^?]*)\?([^"]*)" (\d+)$};
    push @{ $visits{$user} },
      { path => [ split m{/}, $path ], query => { split /[&=]/, $query }, bytes => $bytes };
    end_visit($user) if random(6) == 0;
}
end_visit($_) for sort keys %visits;
print "checksum $checksum\n";
