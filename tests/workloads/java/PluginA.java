package demo;

/** Work loads and unloads copies of this class under other names. */
public class PluginA implements Runnable {
    static long value;

    @Override
    public void run() {
        for (long i = 0; i < 200000; i++) value = value * 31 + i;
    }
}
