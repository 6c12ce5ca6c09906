import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Prints what the JVM makes of its container, and then fills as many MiB of its heap as the first
 * argument says. With a second argument it keeps them until it is stopped.
 */
public class Heap {
  public static void main(String[] arguments) throws InterruptedException {
    var system = (com.sun.management.OperatingSystemMXBean)
        java.lang.management.ManagementFactory.getOperatingSystemMXBean();
    System.out.println("memory " + system.getTotalMemorySize());
    System.out.println("heap " + Runtime.getRuntime().maxMemory());
    System.out.println("processors " + Runtime.getRuntime().availableProcessors());

    int wanted = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 0;
    List<byte[]> blocks = new ArrayList<>();
    while (blocks.size() < wanted * 16) {
      byte[] block = new byte[1 << 16];
      Arrays.fill(block, (byte) 1);
      blocks.add(block);
    }
    System.out.println("filled " + blocks.size() / 16);
    if (arguments.length > 1) {
      Thread.sleep(Long.MAX_VALUE);
    }
    java.lang.ref.Reference.reachabilityFence(blocks);
  }
}
