// Built twice, into assemblies that differ in their names alone.
#if B
public static class PluginB
#else
public static class PluginC
#endif
{
    static long value;

    public static void Run()
    {
        for (long i = 0; i < 200000; i++) value = value * 31 + i;
    }
}
