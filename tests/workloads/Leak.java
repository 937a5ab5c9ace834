import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** For each line of input, leaks 64 MiB outside the Java heap and starts a thread. */
public class Leak {
    static final List<ByteBuffer> kept = new ArrayList<>();

    static boolean awaitOrder() throws Exception {
        System.out.println("ready");
        return System.in.read() >= 0;
    }

    static void leak() throws Exception {
        for (int i = 0; i < 1024; i++) {
            kept.add(ByteBuffer.allocateDirect(64 * 1024));
            Thread.sleep(1);
        }
    }

    public static void main(String[] arguments) throws Exception {
        while (awaitOrder()) {
            leak();
            new Thread(null, () -> {}, "large", 32 << 20).start();
        }
    }
}
