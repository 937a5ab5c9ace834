import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;

/** Formats, sorts and groups records for ever: allocation, streams and the collector. */
public class Orders {
    static volatile int groups;

    static Map<Integer, List<String>> round(Random random) {
        return random.ints(2000, 0, 1_000_000)
            .mapToObj(number -> String.format("order-%x", number))
            .sorted(Comparator.reverseOrder())
            .collect(Collectors.groupingBy(name -> name.hashCode() & 63));
    }

    public static void main(String[] arguments) {
        Random random = new Random(1);
        while (true) {
            groups = round(random).size();
        }
    }
}
