<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 1024 nodes on a switch that never blocks. Each has a link of 12.5 GB/s and computes as fast as the host. -->
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-1023" speed="1Gf" bw="12.5GBps" lat="1us"/>
</platform>
