package demo;

import javax.tools.ToolProvider;

/** Rebuild SECONDS ARGUMENT...: runs javac again and again for that much CPU time. */
public class Rebuild {
    public static void main(String[] arguments) {
        String[] options = java.util.Arrays.copyOfRange(arguments, 1, arguments.length);
        Work.repeat(Double.parseDouble(arguments[0]), () -> {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, options) != 0)
                throw new IllegalStateException("javac failed");
        });
    }
}
