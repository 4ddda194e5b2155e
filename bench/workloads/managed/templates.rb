# Compiles, fills and prints a template for ever, and prints a dot each time.
require "erb"
require "pp"

rows = (1..30).map { |number| { number: number, words: ["row #{number}"] * 4 } }
loop do
  ERB.new("<% rows.each do |row| %><%= ERB::Util.h(row.pretty_inspect) %><% end %>").result(binding)
  $stdout.syswrite(".")
end
