<?xml version="1.0" encoding="UTF-8"?>
<!-- Shared memory on this host, and UDP to others. Give the sensor drivers this profile too.
     Fast DDS's own segment of 512 KB loses about half of all 1080p images and full scans. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>uq_shared_memory</transport_id>
        <type>SHM</type>
        <segment_size>67108864</segment_size>
      </transport_descriptor>
      <transport_descriptor>
        <transport_id>uq_udp</transport_id>
        <type>UDPv4</type>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="uq_perception" is_default_profile="true">
      <rtps>
        <useBuiltinTransports>false</useBuiltinTransports>
        <userTransports>
          <transport_id>uq_shared_memory</transport_id>
          <transport_id>uq_udp</transport_id>
        </userTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
