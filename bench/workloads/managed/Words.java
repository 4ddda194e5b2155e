// Counts and sorts words for ever, and prints a dot each time.
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

public class Words {
	public static void main(String[] arguments) {
		for (Pattern space = Pattern.compile("\\s+"); ; System.out.flush()) {
			String text = IntStream.range(0, 2000)
				.mapToObj(number -> String.format("word%x", number * number % 499))
				.collect(Collectors.joining(" "));
			space.splitAsStream(text)
				.collect(Collectors.groupingBy(word -> word, Collectors.counting()))
				.entrySet().stream().max(Map.Entry.comparingByValue())
				.ifPresent(commonest -> System.out.print("."));
		}
	}
}
