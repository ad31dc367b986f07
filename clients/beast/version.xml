<package name="gainkeeper" version="0.1.0">
    <service type="beast.base.core.BEASTInterface">
        <provider classname="gainkeeper.ServiceSchedule"/>
    </service>
</package>
