// Answers each line of input with itself, after a trip through zlib's and the JVM's native memory.

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.FutureTask;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

public class Echo {
  private static String roundTrip(String line) throws DataFormatException {
    Deflater deflater = new Deflater();
    deflater.setInput(line.getBytes(StandardCharsets.UTF_8));
    deflater.finish();
    ByteBuffer packed = ByteBuffer.allocateDirect(1 << 14);
    deflater.deflate(packed);
    deflater.end();
    Inflater inflater = new Inflater(); // Left to the garbage collector.
    inflater.setInput(packed.flip());
    byte[] unpacked = new byte[1 << 16];
    return new String(unpacked, 0, inflater.inflate(unpacked), StandardCharsets.UTF_8);
  }

  public static void main(String[] arguments) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (int count = 1; ; ++count) {
      String line = input.readLine();
      if (line == null) return;
      FutureTask<String> answer = new FutureTask<>(() -> roundTrip(line));
      new Thread(answer).start();
      System.out.println(answer.get());
      if (count % 100 == 0) System.gc();
    }
  }
}
